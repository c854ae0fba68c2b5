import pytest

from hack import single_file
from tests.integration.supervisor.masters import RUN, Master


@pytest.fixture
def run(tmp_path):
    """Start a master in a folder of its own."""
    masters = []

    def start(*arguments, program=RUN, **variables):
        folder = tmp_path / str(len(masters))
        folder.mkdir()
        masters.append(Master(folder, [*program, *arguments], variables))
        return masters[-1]

    yield start
    for master in masters:
        master.end()
        print(master.stdout, master.stderr)


@pytest.fixture
def single(tmp_path):
    return single_file.build(tmp_path / "workerpool-run")
