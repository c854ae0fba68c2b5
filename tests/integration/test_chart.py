import subprocess

import pytest
import yaml

from hack.host import ROOT
from hack.tools import tool


def helm(*values):
    settings = [f"--set={value}" for value in values]
    command = [tool("helm"), "template", "workerpool", ROOT / "charts/workerpool", "--namespace=system", *settings]
    return subprocess.run(command, capture_output=True, text=True)


def rendered(*values):
    result = helm("image.repository=registry.example/workerpool", *values)
    assert result.returncode == 0, result.stderr
    return [each for each in yaml.load_all(result.stdout, yaml.CSafeLoader) if each]


def test_the_operator_can_neither_list_secrets_nor_write_a_pools_spec():
    roles = [each for each in rendered("rbac.aggregate=false") if each["kind"].endswith("Role")]
    verbs = {resource: set(rule["verbs"]) for role in roles for rule in role["rules"] for resource in rule["resources"]}
    assert (verbs["secrets"], verbs["workerpools"]) == ({"get"}, {"list", "watch"})


def test_a_namespaced_install_has_nothing_cluster_wide():
    objects = rendered("watchNamespaces={a,b}", "crds.install=false")
    assert {each["metadata"].get("namespace") for each in objects} == {"a", "b", "system"}


def test_the_crd_is_upgraded_with_the_chart_and_outlives_it():
    (crd,) = (each for each in rendered() if each["kind"] == "CustomResourceDefinition")
    assert crd["metadata"]["annotations"]["helm.sh/resource-policy"] == "keep"
    assert crd["spec"] == yaml.load((ROOT / "crds/workerpools.yaml").read_text(), yaml.CSafeLoader)["spec"]


@pytest.mark.parametrize(
    ("values", "words"),
    [((), "build the project's Dockerfile"), (("image.repository=x", "replicaz=2"), "replicaz")],
)
def test_a_mistake_in_the_values_is_named(values, words):
    assert words in helm(*values).stderr
