"""Real REST services, installed on first use and run on loopback with their telemetry off."""

import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import httpx2

from tests.support import programs
from tests.support.reference_servers import from_npm, from_pypi

NOBODY = 65534


@dataclass
class RestService:
    url: str
    openapi: str
    headers: dict = field(default_factory=dict)
    token: str | None = None
    user: str | None = None
    smtp: str | None = None
    database: Path | None = None

    def agent(self, **tools):
        """Its entry under `agents`."""
        return {"openapi": self.openapi, "url": self.url, "headers": self.headers, "tools": tools}

    def request(self, method, path, **options):
        """A request that does not go through Sayso."""
        return httpx2.request(
            method, self.url + path, headers=self.headers, trust_env=False, **options
        )


def github_document():
    return from_npm("@octokit/openapi") / "@octokit/openapi/generated/api.github.com.json"


@contextmanager
def _running(command, folder, ready_url, **options):
    log = folder / f"{Path(command[0]).name}.log"
    with programs.started(command, log, cwd=folder, **options) as process:
        programs.await_ready(process, ready_url, log)
        yield


@contextmanager
def _folder():
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as name:
        yield Path(name)


GITEA_INI = """
WORK_PATH = {folder}
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = http://127.0.0.1:{port}/
OFFLINE_MODE = true
DISABLE_SSH = true
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
[security]
INSTALL_LOCK = true
[cron.update_checker]
ENABLED = false
[picture]
DISABLE_GRAVATAR = true
ENABLE_FEDERATED_AVATAR = false
[migrations]
ALLOWED_DOMAINS = none.invalid
[webhook]
ALLOWED_HOST_LIST = none.invalid
[log]
LEVEL = Warn
"""


@contextmanager
def gitea(user="operator"):
    """`token` is an administrator's, with every scope. Gitea refuses to run as root."""
    program = programs.from_conda_forge("gitea", "gitea")
    [address] = programs.free_addresses(1)
    with _folder() as folder:
        config = folder / "app.ini"
        config.write_text(GITEA_INI.format(folder=folder, port=address.rpartition(":")[2]))
        path = f"{Path(program).parent}{os.pathsep}{os.environ['PATH']}"
        options = {"env": {"PATH": path, "HOME": str(folder), "USER": "nobody"}}
        if os.geteuid() == 0:
            options |= {"user": NOBODY, "group": NOBODY, "extra_groups": []}
            for each in (folder, config):
                shutil.chown(each, NOBODY, NOBODY)

        def run(*words):
            command = [program, "--config", config, *words]
            done = subprocess.run(command, cwd=folder, capture_output=True, text=True, **options)
            assert done.returncode == 0, done.stdout + done.stderr
            return done.stdout

        run("migrate")
        login = "--username", user, "--password", "a-test-password", "--must-change-password=false"
        run("admin", "user", "create", "--admin", "--email", f"{user}@example.com", *login)
        scopes = "--scopes", "all", "--raw"
        token = run("admin", "user", "generate-access-token", "-u", user, *scopes).split()[-1]
        root, headers = f"http://{address}", {"Authorization": f"token {token}"}
        command = [program, "--config", config, "web"]
        with _running(command, folder, f"{root}/api/healthz", **options):
            urls, database = (f"{root}/api/v1", f"{root}/swagger.v1.json"), folder / "data/gitea.db"
            yield RestService(*urls, headers, token, user, database=database)


KINTO_INI = """
[app:main]
use = egg:kinto
kinto.storage_backend = kinto.core.storage.memory
kinto.cache_backend = kinto.core.cache.memory
kinto.permission_backend = kinto.core.permission.memory
kinto.userid_hmac_secret = a-test-secret
kinto.includes = kinto.plugins.default_bucket kinto.plugins.accounts
multiauth.policies = account
multiauth.policy.account.use = kinto.plugins.accounts.authentication.AccountsAuthenticationPolicy
kinto.account_create_principals = system.Everyone
kinto.account_write_principals = account:admin
kinto.bucket_create_principals = account:admin
[server:main]
use = egg:waitress#main
listen = {address}
"""


@contextmanager
def kinto():
    """Its headers sign in as the account `admin`."""
    program = from_pypi("kinto", "--compile-bytecode") / "pserve"
    [address] = programs.free_addresses(1)
    url = f"http://{address}/v1"
    with _folder() as folder:
        (folder / "kinto.ini").write_text(KINTO_INI.format(address=address))
        with _running([program, "kinto.ini"], folder, f"{url}/"):
            account = {"data": {"password": "a-test-password"}}
            RestService(url, "").request("PUT", "/accounts/admin", json=account).raise_for_status()
            login = next(
                httpx2.BasicAuth("admin", "a-test-password").auth_flow(httpx2.Request("GET", url))
            )
            headers = {"Authorization": login.headers["authorization"]}
            yield RestService(url, f"{url}/__api__", headers, user="admin")


@contextmanager
def mailpit():
    program = programs.from_conda_forge("mailpit", "mailpit")
    address, smtp = programs.free_addresses(2)
    url = f"http://{address}"
    with _folder() as folder:
        command = [program, "--listen", address, "--smtp", smtp, "--database", folder / "mail.db"]
        quiet = "--disable-version-check", "--smtp-disable-rdns"
        with _running([*command, *quiet], folder, f"{url}/readyz"):
            yield RestService(url, f"{url}/api/v1/swagger.json", smtp=smtp)


@contextmanager
def meilisearch():
    """It answers a write with 202 and a task. This build serves no OpenAPI document."""
    program = programs.from_conda_forge("meilisearch", "meilisearch")
    [address] = programs.free_addresses(1)
    url, token = f"http://{address}", "a-test-master-key-of-enough-length"
    with _folder() as folder:
        command = [program, "--http-addr", address, "--master-key", token, "--no-analytics"]
        with _running(command, folder, f"{url}/health"):
            yield RestService(url, "", {"Authorization": f"Bearer {token}"}, token)
