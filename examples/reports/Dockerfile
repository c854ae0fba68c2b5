ARG BASE_IMAGE=python:3.12-slim

FROM ${BASE_IMAGE} AS lock
RUN python -m pip install --no-cache-dir uv==0.14.0
WORKDIR /src
COPY pyproject.toml uv.lock ./
RUN uv export --quiet --no-cache --locked --no-dev --output-file /requirements.txt

FROM ${BASE_IMAGE}
COPY --from=lock /requirements.txt /app/
RUN python -m pip install --no-cache-dir --require-hashes --requirement /app/requirements.txt
WORKDIR /app
COPY reports reports
USER 65532:65532
CMD ["uvicorn", "reports.api:app", "--host=0.0.0.0", "--timeout-graceful-shutdown=5"]
