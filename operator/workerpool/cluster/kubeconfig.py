"""Reading the kubeconfig as kubectl does."""

import os

from kubernetes.aio.client.configuration import Configuration
from kubernetes.aio.config import ConfigException
from kubernetes.aio.config.kube_config import KubeConfigLoader, KubeConfigMerger


async def load(configuration: Configuration, context: str | None) -> str:
    """Returns the context's namespace. A ConfigException is fit to show; any other error may quote a credential."""
    paths = os.environ.get("KUBECONFIG") or "~/.kube/config"
    files = KubeConfigMerger(paths)  # type: ignore[no-untyped-call]
    if files.config is None:
        raise ConfigException(f"there is none at {paths}")
    # The library would take the last file's context, and so act on another cluster than kubectl.
    current = (file.get("current-context") for file in files.config_files.values())
    loader = KubeConfigLoader(  # type: ignore[no-untyped-call]
        files.config, context or next(filter(None, current), None), config_base_path=None
    )
    await loader.load_and_set(configuration)  # type: ignore[no-untyped-call]

    chosen = loader.current_context["context"]
    users = {each["name"]: each["user"] for each in files.config.value["users"]}
    user = users.get(chosen.get("user"), {})
    # The library only logs this, and goes on without credentials.
    if "exec" in user and not (configuration.api_key or configuration.cert_file):
        raise ConfigException(f"its login command, {user['exec']['command']}, failed: see what `kubectl get pods` says")
    return str(chosen.get("namespace", "default"))
