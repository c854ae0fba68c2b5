import json
import shlex

import pytest
import yaml
from typer.testing import CliRunner

from tests.support.pools import spec_body
from workerpool.cli.failure import Failure
from workerpool.cli.main import app

REPORTS = "plan --jobs-per-day 200,000 --peak 5x --service-time 60 --concurrency 2"


def invoke(command):
    return CliRunner().invoke(app, shlex.split(command), catch_exceptions=False)


def figures(command):
    return json.loads(invoke(f"{command} --output json").stdout)


def manifest(name, **spec):
    return {"kind": "WorkerPool", "metadata": {"name": name}, "spec": spec_body(**spec)}


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "jobs.csv").write_text("arrival_s,service_s\n" + "".join(f"{job},20\n" for job in range(600)))
    (tmp_path / "one.csv").write_text("arrival_s,service_s\n7,0\n")
    small = manifest("small", concurrency=2, scaling={"maxReplicas": 4, "targetWait": "1m"})
    (tmp_path / "pool.yaml").write_text(yaml.safe_dump_all([{"kind": "Service"}, small]))
    (tmp_path / "misspelt.yaml").write_text(yaml.safe_dump(small).replace("targetWait", "targetwait"))
    (tmp_path / "pools.yaml").write_text(yaml.safe_dump_all([small, manifest("broken", drain={"timeout": 5})]))


def test_json_has_the_pools_figures_at_the_top_and_the_others_beside_them():
    result = figures("simulate jobs.csv --concurrency 2 --startup 20s --target-wait 30s --max-replicas 50")
    assert result["least_pod_seconds"] == 6000 < result["pod_seconds"] < 9000
    assert result["within_target"] >= 0.95
    assert result["pod_starts"] >= 0
    assert (result["static"]["peak_pods"], result["keda"]["within_target"]) == (10, 1)
    assert result == figures("simulate jobs.csv --concurrency 2 --startup 20 --target-wait 30 --max-replicas 50")


def test_a_manifest_gives_the_settings_and_options_change_them():
    same = "simulate jobs.csv --concurrency 2 --target-wait 1m --drain-timeout 10m --max-replicas"
    assert figures("simulate jobs.csv --pool pool.yaml") == figures(f"{same} 4")
    assert figures("simulate jobs.csv --pool pools.yaml --name small --max-replicas 30") == figures(f"{same} 30")


def test_the_table_says_why_a_target_is_missed():
    text = invoke("simulate jobs.csv --pool pool.yaml").stdout
    assert all(title in text for title in ("WorkerPool", "KEDA, default", "Static, 4 pods", "raise the ceiling"))


def test_with_no_trace_it_offers_shapes():
    result = invoke("simulate --jobs-per-day 20")
    assert "steady and burst" in result.stderr
    assert "WorkerPool" in result.stdout


@pytest.mark.parametrize("trace", ["jobs.csv", "one.csv"])
def test_it_draws_a_picture(tmp_path, trace):
    invoke(f"simulate {trace} --plot out.png")
    assert (tmp_path / "out.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("simulate missing.csv", "missing.csv: No such file"),
        ("simulate jobs.csv --shape burst", "leave out either"),
        ("simulate jobs.csv --plot nowhere/out.png", "no folder nowhere"),
        ("simulate jobs.csv --plot jobs.csv", "end the name with"),
        ("simulate jobs.csv --pool pools.yaml", "--name: small, broken"),
        ("simulate jobs.csv --pool pools.yaml --name broken", r"pools.yaml:\d+: spec.drain.timeout: write a duration"),
        ("simulate jobs.csv --min-replicas 5 --max-replicas 2", "minReplicas is above maxReplicas"),
        ("simulate jobs.csv --pool misspelt.yaml", "spec.scaling.targetwait: .*did you mean targetWait"),
        ("simulate pool.yaml", "write --pool pool.yaml"),
        ("plan --service-time 1", "one of --jobs-per-day and --rate"),
        ("plan --service-time 1h --rate 1M", "more than the limit"),
        (f"{REPORTS} --max-concurrent-jobs 1", "no pod could run"),
    ],
)
def test_a_mistake_gets_one_line(command, message):
    with pytest.raises(Failure, match=message):
        invoke(command)


@pytest.mark.parametrize(
    "option", ["--service-time soon", "--service-time 0", "--rate nan", "--rate 1/week", "--peak .5"]
)
def test_a_bad_quantity_is_refused_by_name(option):
    result = invoke(f"plan --rate 1 --service-time 1 {option}")
    assert result.exit_code == 2
    assert option.split()[0] in result.stderr


def test_plan_shows_littles_law_on_average_and_at_the_peak():
    text = invoke(REPORTS).stdout
    assert "2.31 jobs/s x 60s = 139 jobs at once\n  139 / 2 a pod = 70 pods" in text
    assert "694 / 2 a pod = 348 pods" in text


def test_a_longer_wait_saves_more_pods_but_never_goes_below_the_load():
    short, long = (figures(f"{REPORTS} --target-wait {wait}")["peak"] for wait in ("5s", "1h"))
    assert short["pods_without_wait"] > short["pods_within_target"] > long["pods_within_target"] == long["pods"]


def test_a_limit_below_the_peak_costs_a_backlog():
    command = "plan --rate 60/minute --peak 3 --peak-duration 10m --service-time 10s --max-concurrent-jobs 20"
    ceiling = figures(command)["ceiling"]
    assert [ceiling[name] for name in ("backlog_after_peak", "longest_wait_seconds", "catch_up_seconds")] == [
        600,
        300,
        600,
    ]
    assert "the last of them waits 600 / 2 jobs/s = 5m" in invoke(command).stdout


def test_a_limit_below_the_mean_never_catches_up():
    assert "never empties" in invoke(f"{REPORTS} --max-concurrent-jobs 100").stdout
