# Any image with Python 3.11 or newer, pip and a shell will do.
ARG BASE_IMAGE=python:3.12-slim

FROM ${BASE_IMAGE} AS base
# Official images ship no bytecode, and with a read-only root none can be saved at run time.
RUN python -m compileall -q -j0 -x 'site-packages|/tests?/' "$(python -c 'import os; print(os.path.dirname(os.__file__))')" \
    && python -m venv --without-pip /opt/workerpool

FROM base AS lock
RUN python -m pip install --no-cache-dir uv==0.14.0
WORKDIR /src
COPY pyproject.toml uv.lock ./
# Only `simulate --plot` needs matplotlib.
RUN uv export --quiet --no-cache --locked --no-dev --no-emit-project --prune matplotlib --output-file /requirements.txt

FROM lock AS project
COPY . .
RUN uv pip install --no-cache --no-deps --compile-bytecode --python /opt/workerpool .

FROM base
COPY --from=lock /requirements.txt /opt/workerpool/
RUN python -m pip --python /opt/workerpool install --no-cache-dir --no-deps --require-hashes \
    --requirement /opt/workerpool/requirements.txt
COPY --from=project /opt/workerpool /opt/workerpool
ENV PATH=/opt/workerpool/bin:$PATH PYTHONDONTWRITEBYTECODE=1 PYTHONUNBUFFERED=1
USER 65532:65532
ENTRYPOINT ["workerpool"]
CMD ["operator"]
