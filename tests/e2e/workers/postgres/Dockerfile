ARG BASE_IMAGE=python:3.12-slim
FROM ${BASE_IMAGE}
RUN python -m pip install --no-cache-dir "procrastinate>=3.10,<4" "psycopg[binary]"
COPY worker.py /app/
USER 65532:65532
CMD ["python", "/app/worker.py"]
