ARG BASE_IMAGE=python:3.12-slim
FROM ${BASE_IMAGE}
RUN python -m pip install --no-cache-dir "celery[redis]>=5.7,<6"
COPY tasks.py /app/
WORKDIR /app
USER 65532:65532
CMD ["celery", "--app=tasks", "worker", "--concurrency=1", "--without-mingle"]
