name: Test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  test:
    name: make test, on kind
    runs-on: ubuntu-24.04
    timeout-minutes: 40
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      # The runner has Docker, so the end-to-end tests get a kind cluster.
      - run: make test

  windows:
    name: workerpool run, on Windows
    runs-on: windows-2025
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      # The master needs no library, so none of the operator's has to build here. With no virtual environment,
      # python.exe is the interpreter itself and not a launcher, so the tests kill the process that they mean to.
      - run: python -m pip install --no-deps .
      - run: python -m pip install psutil pytest pytest-asyncio pytest-timeout
      - run: python -m pytest tests/integration/supervisor/test_master.py
