"""Settings, each read from an `EMIGAUGE_` environment variable of the same name."""

import os
import re
import ssl
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Literal
from urllib.parse import parse_qsl, quote, urlencode, urlsplit

from pydantic import Field, PositiveInt, SecretStr, field_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from emigauge.home import default_data_dir

MB = 1024 * 1024


class ServiceSettings(BaseSettings):
    model_config = SettingsConfigDict(
        title="Settings",
        env_prefix="EMIGAUGE_",
        env_ignore_empty=True,
        hide_input_in_errors=True,
        allow_inf_nan=False,
    )

    data_dir: Path = Field(default_factory=default_data_dir)
    database_url: SecretStr | None = None
    broker_url: SecretStr | None = None
    files_url: str | None = Field(default=None, pattern=r"^s3://\w[\w.-]*(/|$)")
    api_key: SecretStr | None = None

    api_processes: PositiveInt = min(os.cpu_count() or 1, 2)
    training_slots: PositiveInt = 1
    inference_slots: PositiveInt = 2
    job_lease_s: float = Field(default=30, ge=1, le=86_400)
    drain_s: float = Field(default=20, ge=0, le=86_400)

    max_upload_mb: PositiveInt = 8192
    max_json_mb: PositiveInt = 32
    max_requests: PositiveInt = 256
    stall_s: float = Field(default=30, gt=0, le=86_400)
    max_waiting_jobs: PositiveInt = 10_000
    min_free_mb: int = Field(default=200, ge=0)
    retention_days: float | None = Field(default=None, gt=0, le=36_500)

    webhook_hosts: Annotated[list[str], NoDecode] = []
    log_level: Literal["debug", "info", "warning", "error"] = "info"

    @field_validator("data_dir")
    @classmethod
    def _absolute(cls, folder: Path) -> Path:
        return folder.expanduser().resolve()

    @field_validator("database_url")
    @classmethod
    def _database(cls, url: SecretStr | None) -> SecretStr | None:
        if url and re.fullmatch(r"sqlite:///(?!:memory:).+", url.get_secret_value()):
            return url
        return url and _verifying(
            _server_url(url, r"postgres(ql)?(\+\w+)?", "postgresql://user:password@host/name")
        )

    @field_validator("broker_url")
    @classmethod
    def _broker(cls, url: SecretStr | None) -> SecretStr | None:
        return url and _server_url(url, r"rediss?|redis\+socket", "redis://:password@host/0")

    @field_validator("api_key")
    @classmethod
    def _sendable(cls, key: SecretStr | None) -> SecretStr | None:
        # A blank key would admit a request that has none.
        if key is not None and not re.fullmatch(r"\s*[!-~][ -~]*\s*", key.get_secret_value()):
            raise ValueError("a key must be printable ASCII, and not blank")
        return key

    @field_validator("log_level", mode="before")
    @classmethod
    def _any_case(cls, level: str) -> str:
        return level.lower()

    @field_validator("webhook_hosts", mode="before")
    @classmethod
    def _comma_separated(cls, hosts: Any) -> Any:
        return hosts.replace(",", " ").split() if isinstance(hosts, str) else hosts


def _verifying(url: SecretStr) -> SecretStr:
    """libpq's `sslmode=require` encrypts, but sends the password to whoever answers."""
    address, _, query = url.get_secret_value().partition("?")
    options = parse_qsl(query)
    if dict(options).get("sslmode", os.getenv("PGSSLMODE")) != "require":
        return url
    options = [*(pair for pair in options if pair[0] != "sslmode"), ("sslmode", "verify-full")]
    # The libpq in psycopg's wheel has an OpenSSL of its own, which looks for `system` elsewhere.
    authorities = os.getenv("PGSSLROOTCERT") or ssl.get_default_verify_paths().cafile
    if authorities and "sslrootcert" not in dict(options):
        options.append(("sslrootcert", authorities))
    return SecretStr(f"{address}?{urlencode(options, quote_via=quote)}")


def _server_url(url: SecretStr, schemes: str, form: str) -> SecretStr:
    """A library that stumbles over a URL quotes it, with the password."""
    text = url.get_secret_value().strip()
    with suppress(ValueError):
        parts = urlsplit(text)
        if (
            re.match(f"({schemes})://", text)
            and parts.port != 0
            and parts.netloc.count("@") <= 1
            and "@" not in parts.path + parts.fragment
        ):
            return SecretStr(text)
    raise ValueError(f"write it as {form}, with any @ / ? or # in the password percent-encoded")
