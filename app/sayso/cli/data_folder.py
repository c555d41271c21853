"""The data folder, as a command sees it: who serves it, and who may be signed in to it."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from filelock import FileLock, Timeout
from pydantic import BaseModel

from sayso.api.auth.sessions import sign_in_link
from sayso.api.auth.tokens import DAY, Tokens
from sayso.cli.errors import CommandError
from sayso.cli.settings import passed_over, read_settings
from sayso.cli.ui.text import warn
from sayso.config.problem import choose_from
from sayso.config.settings import Settings
from sayso.contracts.roles import User
from sayso.store.keys.master_key import load_master_key

ADMIN = "admin"
USUAL_ROLE = "shopper"
MAX_NAME = 200


class ServerInfo(BaseModel):
    """What a running server leaves in the folder."""

    url: str
    configuration: Path
    roles: dict[str, tuple[str, ...]]
    issuer: str | None = None


class DataFolder:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self._notice = settings.data_dir / "server.json"
        self._lock = FileLock(settings.data_dir / "server.lock")

    @classmethod
    def for_command(cls, config: Path | None) -> Self:
        """With no configuration named, a command goes by that of the folder's server, if any."""
        folder = cls(settings := read_settings(config))
        if surprise := passed_over(settings):
            server = folder.server()
            if not server or server.configuration == settings.configuration_path.resolve():
                warn(surprise)
        return folder

    @contextmanager
    def announcing(self, notice: ServerInfo) -> Iterator[None]:
        """Of the replicas that share a folder, the first is the one that commands find."""
        self.settings.data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        with ExitStack() as announced:
            with FileLock(self._notice.with_name("announcing.lock")):
                if self.server() is None:
                    self._notice.write_text(notice.model_dump_json(), encoding="utf-8")
                    announced.enter_context(self._lock)
                    announced.callback(self._notice.unlink, missing_ok=True)
            yield

    def server(self) -> ServerInfo | None:
        """A notice counts only while its lock is held: a dead server's port may be anyone's."""
        try:
            text = self._notice.read_bytes()
        except FileNotFoundError:
            return None
        try:
            with self._lock.acquire(blocking=False):
                return None
        except Timeout:
            return ServerInfo.model_validate_json(text)

    def tokens(self) -> Tokens:
        given = self.settings.master_key
        secret = given.get_secret_value() if given else None
        return Tokens(load_master_key(self.settings.data_dir, secret))

    def refuse_under_an_issuer(self, instead: str) -> None:
        """What the master key signs would only be turned away."""
        server = self.server()
        if issuer := server.issuer if server else self.settings.oidc_issuer:
            raise CommandError(
                f"Sayso's own tokens and links are off: it trusts {issuer}. {instead}"
            )

    def sign_in(
        self,
        user_id: str,
        roles: Sequence[str],
        claims: dict[str, Any] | None = None,
        seconds: float = DAY,
        mcp_only: bool = False,
    ) -> str:
        """A bearer token."""
        self.refuse_under_an_issuer("Get an access token there, and put it in SAYSO_TOKEN.")
        return self.tokens().issue(self.user(user_id, roles, claims), seconds, mcp_only=mcp_only)

    def admin_link(self, url: str, roles: Mapping[str, Sequence[str]]) -> str:
        """A sign-in link with a role that permits everything, or else with every role."""
        almighty = [name for name, permissions in roles.items() if "*" in permissions]
        admin = User(id=ADMIN, roles=tuple(almighty[:1] or roles))
        return sign_in_link(self.tokens(), url, admin, operator=True).url

    def user(
        self, user_id: str, roles: Sequence[str], claims: dict[str, Any] | None = None
    ) -> User:
        """With no roles given, they have the default one."""
        for name in (user_id, *roles):
            if not (name.strip() and name.isprintable() and len(name) <= MAX_NAME):
                raise CommandError(
                    f"A user or role is named by 1 to {MAX_NAME} printable characters."
                )
        known = self.roles
        for role in roles:
            if role not in known:
                warn(f"The configuration has no role {role}. {choose_from(role, known)}")
        return User(id=user_id, roles=tuple(roles or default_roles(known)), claims=claims or {})

    @cached_property
    def roles(self) -> dict[str, tuple[str, ...]]:
        if not self.settings.config and (server := self.server()):
            return server.roles
        from sayso.config.loader import load_configuration

        return load_configuration(self.settings.configuration_path).roles


def default_roles(known: Iterable[str]) -> list[str]:
    names = list(known)
    return [USUAL_ROLE] if USUAL_ROLE in names else names[:1]
