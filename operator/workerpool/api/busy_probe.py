from typing import Annotated

from pydantic import Field

from workerpool.api.model import Model, Name


class BusyProbe(Model):
    port: Annotated[int, Field(ge=1, le=65535)]
    """The pod's port."""
    path: Annotated[str, Field(max_length=253, pattern="^/")] = "/"
    """The path to GET. It answers with the number of jobs that the pod holds."""
    metric: Name | None = None
    """If the answer is in Prometheus's text format, the metric that has the number."""
