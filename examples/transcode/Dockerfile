ARG BASE_IMAGE=python:3.12-slim
FROM ${BASE_IMAGE}
RUN python -m pip install --no-cache-dir "temporalio>=1.38,<2"
WORKDIR /app
COPY *.py ./
USER 65532:65532
CMD ["python", "worker.py"]
