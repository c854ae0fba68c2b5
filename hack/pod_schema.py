"""Refreshes the CRD's pod template schema from the test cluster's own OpenAPI document.

uv run python -m hack.cluster run -- python -m hack.pod_schema && make generate
"""

import json
import subprocess

from hack.host import ROOT
from workerpool.api.names import Json

TARGET = ROOT / "operator/workerpool/api/pod_template.json"

# Descriptions would take the CRD past what `kubectl apply` can store, and defaults would put
# words that the user never wrote into the revision's hash.
KEPT = ("type", "format", "required")
TEXT_MAP = {"type": "object", "additionalProperties": {"type": "string"}}
SPECIAL: dict[str, Json] = {
    # Untyped, because `cpu: 0.5` is a valid quantity but neither an integer nor a string.
    "Quantity": {"x-kubernetes-preserve-unknown-fields": True},
    "IntOrString": {"x-kubernetes-int-or-string": True},
    "ObjectMeta": {
        "type": "object",
        "properties": {
            "name": {"type": "string"},
            "labels": TEXT_MAP,
            "annotations": TEXT_MAP,
            "creationTimestamp": {"type": "string"},
        },
    },
}


def inline(node: Json, schemas: Json) -> Json:
    if reference := node.get("allOf", [node])[0].get("$ref"):
        name = reference.rpartition("/")[2]
        return SPECIAL.get(name.rpartition(".")[2]) or inline(schemas[name], schemas)
    result = {key: node[key] for key in KEPT if key in node}
    if "properties" in node:
        result["properties"] = {name: inline(child, schemas) for name, child in node["properties"].items()}
    return result | {key: inline(node[key], schemas) for key in ("items", "additionalProperties") if key in node}


if __name__ == "__main__":
    document = json.loads(subprocess.check_output(["kubectl", "get", "--raw", "/openapi/v3/apis/apps/v1"]))
    schemas = document["components"]["schemas"]
    TARGET.write_text(json.dumps(inline(schemas["io.k8s.api.core.v1.PodTemplateSpec"], schemas), indent=1) + "\n")
