ARG BASE_IMAGE=python:3.12-slim
FROM ${BASE_IMAGE}
RUN python -m pip install --no-cache-dir "redis>=8,<9"
COPY worker.py load.py /app/
WORKDIR /app
USER 65532:65532
# No shell in between: it would keep SIGTERM from the worker.
# As PID 1, Python would lose a signal that came while it booted. Blocked, the signal waits for it.
CMD ["env", "--block-signal=TERM,INT", "python", "worker.py"]
