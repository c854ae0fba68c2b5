"""`spec.source`: one model for each kind of queue."""

from workerpool.api.model import Model, exactly_one
from workerpool.api.sources.redis_streams import RedisStreams


class Source(Model):
    """A field here is read by the module of the same name in `workerpool.sources`."""

    redis_streams: RedisStreams | None = None
    """A consumer group on Redis or Valkey streams."""

    @property
    def kind(self) -> str:
        return next(kind for kind, settings in self if settings is not None)

    @property
    def settings(self) -> Model:
        settings: Model = getattr(self, self.kind)
        return settings


_KINDS = ", ".join(str(field.alias) for field in Source.model_fields.values())
Source.rules = (exactly_one(*Source.model_fields, message=f"set exactly one kind of source: {_KINDS}"),)
