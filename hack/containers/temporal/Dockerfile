# Temporal's development server, for tests and the demos. It keeps everything in memory.
ARG BASE_IMAGE=temporalio/temporal:1.7.0
FROM ${BASE_IMAGE}
ENTRYPOINT ["temporal", "server", "start-dev", "--headless", "--ip", "0.0.0.0", "--log-level", "error"]
