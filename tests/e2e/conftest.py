import pytest

from hack.testbed import open_testbed


@pytest.fixture(scope="session")
def shared_bed():
    with open_testbed("e2e") as bed:
        yield bed


@pytest.fixture
def bed(shared_bed):
    """A namespace with Redis and the operator, which one test after another uses. Give each pool its own name."""
    yield shared_bed
    shared_bed.remove_pools()
    assert shared_bed.operator.new_errors() == []


@pytest.fixture
def own_bed():
    """The same, for a test that disturbs the operator or the broker."""
    with open_testbed("e2e-own") as bed:
        yield bed
        assert bed.operator.new_errors() == []


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    report = yield
    if report.failed and call.when == "call":
        for bed in filter(None, map(item.funcargs.get, ("bed", "own_bed"))):
            report.sections.append(("the cluster", bed.describe()))
    return report
