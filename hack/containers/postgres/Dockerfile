# A throwaway PostgreSQL for tests and the demos: one superuser, `postgres`, with no password, and no fsync.
ARG BASE_IMAGE=postgres:17
FROM ${BASE_IMAGE}
USER 65534
ENV PGDATA=/tmp/postgres
CMD ["sh", "-c", "initdb --username=postgres --auth=trust --encoding=UTF8 --locale=C --no-sync && echo 'host all all all trust' >> $PGDATA/pg_hba.conf && exec postgres -h '*' -k /tmp -F -N 300"]
