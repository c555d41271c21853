"""The deployment's settings, read from `SAYSO_*` environment variables."""

from importlib.metadata import entry_points
from pathlib import Path
from typing import Annotated, Any, Literal
from urllib.parse import parse_qsl

from pydantic import BeforeValidator, Field, SecretStr, ValidationInfo, field_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from sayso.config.addresses import origin, private_address

OWN_PARAMETERS = (
    *("client_id", "redirect_uri", "response_type", "response_mode", "scope", "state", "nonce"),
    *("code_challenge", "code_challenge_method", "code_verifier", "url"),
)


def _words(given: Any) -> Any:
    return given.replace(",", " ").split() if isinstance(given, str) else given


Words = Annotated[tuple[str, ...], NoDecode, BeforeValidator(_words)]


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="SAYSO_", env_ignore_empty=True)

    data_dir: Path = Path(".sayso")
    config: Path | None = None
    database_url: str | None = Field(default=None, repr=False)  # It may hold a password.
    master_key: SecretStr | None = None
    model: str | None = None
    model_url: str | None = Field(default=None, repr=False)
    model_api_key: SecretStr | None = None
    names_model: Path | None = None
    trace_url: str | None = None
    metrics_token: SecretStr | None = Field(default=None, min_length=16)
    log_format: Literal["json", "text"] | None = None
    log_level: Literal["info", "warning", "error"] = "info"
    public_url: str | None = None
    cors_origins: Words = ()
    oidc_issuer: str | None = None
    oidc_audience: str | None = None
    oidc_roles_claim: str = "roles"
    oidc_user_claim: str = "sub"
    oidc_claims: Words = ()
    oidc_client_id: str | None = None
    oidc_client_secret: SecretStr | None = None
    oidc_scopes: Words = ()
    oidc_parameters: str = ""

    @field_validator("public_url")
    @classmethod
    def _is_an_origin(cls, url: str | None) -> str | None:
        return url and origin(url)

    @field_validator("cors_origins")
    @classmethod
    def _are_origins(cls, urls: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(map(origin, urls))

    @field_validator("oidc_issuer")
    @classmethod
    def _is_private(cls, url: str | None) -> str | None:
        if url and "/.well-known/" in url:
            raise ValueError("give the issuer itself, without /.well-known/...")
        return url and private_address(url.strip())

    @field_validator("oidc_audience", "oidc_client_id")
    @classmethod
    def _goes_with_an_issuer(cls, value: str | None, info: ValidationInfo) -> str | None:
        """A partial OIDC set-up would fall back to local tokens, or accept other apps' tokens."""
        issuer = info.data.get("oidc_issuer")
        if value and not issuer:
            raise ValueError("it needs SAYSO_OIDC_ISSUER")
        if issuer and not value and info.field_name == "oidc_audience":
            raise ValueError("set it to the `aud` of the access tokens that are meant for Sayso")
        return value

    @field_validator("oidc_parameters")
    @classmethod
    def _is_a_query(cls, query: str) -> str:
        if not all("=" in pair for pair in query.split("&") if query):
            raise ValueError("write it as NAME=VALUE&NAME=VALUE")
        if taken := [name for name, _ in parse_qsl(query) if name in OWN_PARAMETERS]:
            raise ValueError(f"Sayso sets {taken[0]} itself")
        return query

    @field_validator("log_format", "log_level", mode="before")
    @classmethod
    def _in_any_case(cls, word: Any) -> Any:
        return word.lower() if isinstance(word, str) else word

    @field_validator("trace_url")
    @classmethod
    def _is_a_template(cls, url: str | None) -> str | None:
        if url and not (url.startswith(("http://", "https://")) and "{trace_id}" in url):
            raise ValueError("write it as https://HOST/trace/{trace_id}")
        return url

    @field_validator("data_dir", "config", "names_model")
    @classmethod
    def _expand_home(cls, path: Path | None) -> Path | None:
        return path and path.expanduser()

    @property
    def database(self) -> str:
        """The journal's SQLAlchemy URL."""
        return self.database_url or f"sqlite:///{self.data_dir.absolute() / 'sayso.db'}"

    @property
    def configuration_path(self) -> Path:
        if self.config:
            return self.config
        return Path(entry_points(group="sayso.configurations")["shop"].load())
