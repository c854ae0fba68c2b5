import shutil

import pytest
import yaml

from hack.host import ROOT, run
from hack.tools import tool
from tests.support.argocd import CHECK, health
from workerpool.api.spec import Spec

CASES = yaml.safe_load((CHECK / "health_test.yaml").read_text())["tests"]


def kustomize(folder):
    return {each["kind"]: each for each in yaml.safe_load_all(run(tool("kubectl"), "kustomize", folder))}


@pytest.mark.parametrize("case", CASES, ids=[case["inputPath"] for case in CASES])
def test_the_health_check_agrees_with_its_fixtures(case):
    assert health(yaml.safe_load((CHECK / case["inputPath"]).read_text())) == case["healthStatus"]


def test_a_manifest_with_no_status_is_progressing():
    assert health(yaml.safe_load((ROOT / "examples/workerpool.yaml").read_text()))["status"] == "Progressing"


def test_the_component_adds_the_check_to_argo_cds_settings(tmp_path):
    shutil.copytree(ROOT / "deploy/argocd", tmp_path / "health")
    settings = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "argocd-cm"}, "data": {"url": "kept"}}
    (tmp_path / "argocd.yaml").write_text(yaml.safe_dump(settings))
    (tmp_path / "kustomization.yaml").write_text("{resources: [argocd.yaml], components: [health]}")
    script = {"resource.customizations.health.workerpool.dev_WorkerPool": (CHECK / "health.lua").read_text()}
    assert kustomize(tmp_path)["ConfigMap"] == settings | {"data": settings["data"] | script}


def test_kustomizes_images_and_generated_names_reach_the_pool():
    built = kustomize(ROOT / "examples/kustomize/production")
    spec, settings = Spec.model_validate(built["WorkerPool"]["spec"]), built["ConfigMap"]["metadata"]["name"]
    (worker,) = spec.template["spec"]["containers"]
    assert (worker["image"], spec.scaling.max_replicas) == ("registry.example.com/reports:1.5", 200)
    assert settings.startswith("reports-")
    assert (
        worker["envFrom"][0]["configMapRef"]["name"]
        == spec.source.settings.url_from.config_map_key_ref.name
        == settings
    )


def test_the_example_application_renders_with_the_pool_in_a_later_wave_than_the_operator(tmp_path):
    chart, pools = yaml.safe_load((ROOT / "examples/argocd/application.yaml").read_text())["spec"]["sources"]
    values = yaml.safe_dump(chart["helm"]["valuesObject"])
    operator = run(tool("helm"), "template", ROOT / chart["path"], "--values=-", input=values)
    assert "kind: CustomResourceDefinition" in operator
    assert "sync-wave" not in operator

    shutil.copytree(ROOT / "examples", tmp_path / "examples", ignore=shutil.ignore_patterns("node_modules"))
    (tmp_path / "kustomization.yaml").write_text(yaml.safe_dump({"resources": [pools["path"]], **pools["kustomize"]}))
    assert kustomize(tmp_path)["WorkerPool"]["metadata"]["annotations"] == {"argocd.argoproj.io/sync-wave": "1"}
