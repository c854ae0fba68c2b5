import json
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

from hack.host import ROOT, run
from hack.tools import debian, tool


def helm(*values):
    settings = [f"--set={value}" for value in values]
    command = [tool("helm"), "template", "workerpool", ROOT / "charts/workerpool", "--namespace=system", *settings]
    return subprocess.run(command, capture_output=True, text=True)


def rendered(*values):
    result = helm("image.repository=registry.example/workerpool", *values)
    assert result.returncode == 0, result.stderr
    return [each for each in yaml.load_all(result.stdout, yaml.CSafeLoader) if each]


def one(kind, objects):
    (found,) = (each for each in objects if each["kind"] == kind)
    return found


def test_the_operator_can_neither_list_secrets_nor_write_a_pools_spec():
    roles = [each for each in rendered("rbac.aggregate=false") if each["kind"].endswith("Role")]
    verbs = {resource: set(rule["verbs"]) for role in roles for rule in role["rules"] for resource in rule["resources"]}
    assert (verbs["secrets"], verbs["workerpools"]) == ({"get"}, {"list", "watch"})


def test_a_namespaced_install_has_nothing_cluster_wide():
    objects = rendered("watchNamespaces={a,b}", "crds.install=false")
    assert {each["metadata"].get("namespace") for each in objects} == {"a", "b", "system"}


def test_the_crd_is_upgraded_with_the_chart_and_outlives_it():
    crd = one("CustomResourceDefinition", rendered())
    assert crd["metadata"]["annotations"]["helm.sh/resource-policy"] == "keep"
    assert crd["spec"] == yaml.load((ROOT / "crds/workerpools.yaml").read_text(), yaml.CSafeLoader)["spec"]


@pytest.mark.parametrize(("values", "granted"), [((), []), (("cloudIdentity.namespaces={a,b}",), ["a", "b"])])
def test_the_cloud_identity_is_lent_only_to_the_namespaces_named(values, granted):
    (operator,) = one("Deployment", rendered("crds.install=false", *values))["spec"]["template"]["spec"]["containers"]
    assert [each.split("=")[1] for each in operator["args"] if each.startswith("--cloud-identity-for=")] == granted


def test_prometheus_and_grafana_can_find_and_reach_what_is_meant_for_them():
    objects = rendered(
        "crds.install=false",
        "metrics.serviceMonitor.enabled=true,metrics.serviceMonitor.labels.release=prometheus",
        "metrics.dashboard.enabled=true",
        "networkPolicy.enabled=true,networkPolicy.metricsFrom[0].podSelector.matchLabels.app=prometheus",
    )
    monitor, service, dashboard = one("ServiceMonitor", objects), one("Service", objects), one("ConfigMap", objects)
    (endpoint,), (port,) = monitor["spec"]["endpoints"], service["spec"]["ports"]
    assert monitor["metadata"]["labels"]["release"] == "prometheus"
    assert monitor["spec"]["selector"]["matchLabels"].items() <= service["metadata"]["labels"].items()
    assert (endpoint["port"], endpoint["honorLabels"]) == (port["name"], True)
    assert one("NetworkPolicy", objects)["spec"]["ingress"][0]["ports"] == [{"port": port["targetPort"]}]
    assert dashboard["metadata"]["labels"]["grafana_dashboard"] == "1"
    assert json.loads(dashboard["data"]["workerpool.json"])["title"] == "WorkerPool"


def test_each_alert_fires_when_it_should_and_not_otherwise(tmp_path):
    debian("prometheus")
    rules = one("PrometheusRule", rendered("crds.install=false", "metrics.prometheusRule.enabled=true"))
    (tmp_path / "rules.yaml").write_text(yaml.safe_dump(rules["spec"]))
    cases = Path(shutil.copy(Path(__file__).with_name("alerts.yaml"), tmp_path))
    assert "SUCCESS" in run("promtool", "test", "rules", cases)
    assert all(rule["alert"] in cases.read_text() for rule in rules["spec"]["groups"][0]["rules"])


def test_alerts_can_be_labelled_and_left_out():
    values = ("enabled=true", "alertLabels.team=platform", "disabled={WorkerPoolStalled}")
    objects = rendered("crds.install=false", *(f"metrics.prometheusRule.{value}" for value in values))
    labels = {rule["alert"]: rule["labels"] for rule in one("PrometheusRule", objects)["spec"]["groups"][0]["rules"]}
    assert "WorkerPoolStalled" not in labels
    assert labels["WorkerPoolOperatorDown"] == {"severity": "critical", "team": "platform"}


@pytest.mark.parametrize(
    ("values", "words"),
    [
        ((), "build the project's Dockerfile"),
        (("image.repository=x", "replicaz=2"), "replicaz"),
        (("image.repository=x", "metrics.serviceMonitor.enabled=true", "networkPolicy.enabled=true"), "metricsFrom"),
        (
            ("image.repository=x", "metrics.prometheusRule.enabled=true", "metrics.prometheusRule.disabled={Typo}"),
            "Typo",
        ),
    ],
)
def test_a_mistake_in_the_values_is_named(values, words):
    assert words in helm(*values).stderr
