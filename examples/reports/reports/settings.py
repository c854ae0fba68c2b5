"""The configuration, from environment variables such as REPORTS_DATABASE_URL."""

from pydantic import BaseModel, Field, HttpUrl, PositiveFloat, PositiveInt, SecretStr, field_validator
from pydantic_settings import BaseSettings, SettingsConfigDict


class Webhook(BaseModel, extra="forbid"):
    url: HttpUrl
    secret: SecretStr = Field(min_length=24)


class Tenant(BaseModel, extra="forbid"):
    api_key: SecretStr = Field(min_length=24)
    quota: PositiveInt = 4
    """How many of its jobs may run at once, in each queue."""
    webhook: Webhook | None = None


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="REPORTS_", hide_input_in_errors=True)

    database_url: SecretStr
    tenants: dict[str, Tenant]
    lease_seconds: PositiveFloat = 30
    """A running job with no heartbeat for this long has lost its worker."""
    max_attempts: PositiveInt = 5
    backoff_seconds: PositiveFloat = 5
    keep_days: PositiveInt = 30
    seconds_per_month: float = 15
    """A pause that stands for the slow part of a real export."""

    @field_validator("tenants")
    @classmethod
    def keys_differ(cls, tenants: dict[str, Tenant]) -> dict[str, Tenant]:
        if len({tenant.api_key for tenant in tenants.values()}) < len(tenants):
            raise ValueError("two tenants have the same api_key")
        return tenants


class WorkerSettings(BaseSettings):
    """A worker's WorkerPool sets these."""

    queues: str = Field("quick,slow,webhooks", alias="REPORTS_QUEUES")
    concurrency: PositiveInt = Field(2, alias="REPORTS_CONCURRENCY")
    cap_seconds: PositiveFloat = Field(600, alias="WORKERPOOL_DRAIN_TIMEOUT_SECONDS")
    """No attempt runs longer than a drain lasts, so no drain has to cut one short."""


settings = Settings()
