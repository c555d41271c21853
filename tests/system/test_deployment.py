"""Checks the Dockerfile and docker-compose.yml as far as that goes without a Docker engine.

Compose resolves the file. Then Sayso is installed by the Dockerfile's steps, and its five services
are started with the file's commands and variables, on loopback ports in place of their host names.
"""

import json
import re
import subprocess
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import httpx2
import pytest
import yaml
from dotenv import dotenv_values

from sayso.config.loader import load_configuration
from sayso.config.settings import Settings
from sayso_shop import CONFIGURATION as SHOP
from scripts.make_secrets import add_secrets
from tests.support.collector import collecting
from tests.support.monitors import PROMETHEUS_FOLDER
from tests.support.postgresql import cluster
from tests.support.programs import ROOT, await_ready, free_addresses, from_conda_forge, started
from tests.system import dockerfile

pytestmark = [pytest.mark.system, pytest.mark.timeout(900)]

AGENTS = ("search", "cart", "offers")
PUBLISHED = {"api", "jaeger", "prometheus", "grafana", "keycloak", "langfuse"}
MAIN_JOB = "find the cheapest backpack under $100, add it to my cart and apply the best offer"
PINNED = re.compile(r".+:v?\d+\.\d+[\w.-]*")
SECRET = re.compile(r".*(PASSWORD|SECRET|TOKEN|SALT|_AUTH|(?<!PUBLIC)_KEY)")


def compose(secrets: Path, **variables: str) -> subprocess.CompletedProcess[str]:
    command = [from_conda_forge("docker-compose", "docker-compose"), "--env-file", secrets]
    command += ["--file", ROOT / "docker-compose.yml", "config", "--format", "json"]
    return subprocess.run(
        command, env=dockerfile.HOST_ENVIRONMENT | variables, capture_output=True, text=True
    )


def resolved(secrets: Path, *profiles: str) -> dict[str, Any]:
    switches = {f"WITH_{profile.upper()}": "1" for profile in profiles}
    done = compose(secrets, COMPOSE_PROFILES=",".join(profiles), **switches)
    assert (done.returncode, done.stderr) == (0, "")
    return json.loads(done.stdout)


@pytest.fixture(scope="module")
def secrets_file(tmp_path_factory) -> Path:
    (path := tmp_path_factory.mktemp("compose") / "secrets").touch()
    add_secrets(path)
    return path


@pytest.fixture(scope="module")
def project(secrets_file) -> dict[str, Any]:
    """The Compose file with every profile on."""
    return resolved(secrets_file, "keycloak", "langfuse")


@pytest.fixture
def services(project) -> dict[str, dict[str, Any]]:
    return project["services"]


def variables_of(services) -> list[tuple[str, str, str]]:
    """The service, name and value of each variable that is set."""
    return [
        (service, name, value)
        for service, each in services.items()
        for name, value in each.get("environment", {}).items()
        if value
    ]


def links_of(services) -> list[tuple[str, str, str]]:
    """The service, password and host of each URL in a variable."""
    return [
        (service, *link)
        for service, _, value in variables_of(services)
        for link in re.findall(r"://(?:\w+:(\w*)@)?([a-z][\w.-]*):\d+", value)
    ]


def test_compose_refuses_to_go_on_without_secrets(tmp_path):
    (empty := tmp_path / "secrets").touch()
    refusal = compose(empty)
    assert refusal.returncode and "make_secrets.py" in refusal.stderr


@pytest.mark.parametrize("profile", ["keycloak", "langfuse"])
def test_each_profile_resolves_alone(secrets_file, profile):
    assert profile in resolved(secrets_file, profile)["services"]


def test_every_image_is_pinned(services):
    images = [each["image"] for each in services.values() if "build" not in each]
    images += [rest.split()[0] for word, rest in dockerfile.instructions() if word == "FROM"]
    print(f"{len(images)} images")
    assert [image for image in images if not PINNED.fullmatch(image)] == []


def test_only_the_public_services_publish_a_port_and_only_on_loopback(services):
    for name, service in services.items():
        for port in service.get("ports", []):
            assert name in PUBLISHED and port["host_ip"] == "127.0.0.1", name


def test_the_agents_and_the_stores_are_on_internal_networks_only(project, services):
    for name in services.keys() - PUBLISHED - {"worker"}:
        assert all(project["networks"][n].get("internal") for n in services[name]["networks"]), name


def test_every_secret_is_a_generated_one(services, secrets_file):
    generated = tuple(value or "" for value in dotenv_values(secrets_file).values())
    secrets = [(name, value) for _, name, value in variables_of(services) if SECRET.fullmatch(name)]
    secrets += [(host, password) for _, password, host in links_of(services) if password]
    print(f"{len(secrets)} secrets")
    assert [name for name, value in secrets if not value.endswith(generated)] == []


def test_mounted_folders_exist_and_are_read_only(services):
    for mount in (mount for each in services.values() for mount in each.get("volumes", [])):
        if mount["type"] == "bind":
            assert Path(mount["source"]).is_dir() and mount.get("read_only"), mount


def test_every_address_names_a_service_on_a_shared_network(services):
    def reaches(service: str, host: str) -> bool:
        return any(
            network in services[service]["networks"]
            and host in (name, *(on or {}).get("aliases", ()))
            for name, each in services.items()
            for network, on in each["networks"].items()
        )

    [job] = yaml.safe_load((PROMETHEUS_FOLDER / "prometheus.yml").read_text())["scrape_configs"]
    sources = yaml.safe_load((ROOT / "grafana/provisioning/datasources/sayso.yml").read_text())
    routes = [(service, host) for service, _, host in links_of(services)]
    routes += [("prometheus", name) for found in job["dns_sd_configs"] for name in found["names"]]
    routes += [("grafana", httpx2.URL(each["url"]).host) for each in sources["datasources"]]
    print(f"{len(routes)} addresses")
    assert [route for route in routes if not reaches(*route)] == []


def test_keycloaks_realm_fits_saysos_settings(services):
    given = services["keycloak"]["environment"]
    text = (ROOT / "deploy/keycloak/sayso-realm.json").read_text()
    realm = json.loads(re.sub(r"\$\{(\w+)\}", lambda found: given[found[1]], text))
    ours = {name[6:].lower(): value for name, value in services["api"]["environment"].items()}
    settings = Settings(**{k: v for k, v in ours.items() if v and k in Settings.model_fields})
    [client] = realm["clients"]
    [mapper] = client["protocolMappers"]
    keycloak = services["keycloak"]["command"][-1]
    assert settings.oidc_issuer == f"{keycloak}/realms/{realm['realm']}"
    assert settings.oidc_audience == mapper["config"]["included.custom.audience"]
    assert settings.oidc_client_id == client["clientId"]
    assert ours["oidc_client_secret"] == client["secret"]
    assert [f"{settings.public_url}/v1/oidc/callback"] == client["redirectUris"]
    roles = {role["name"] for role in realm["roles"]["realm"]}
    assert set(load_configuration(SHOP, {}).roles) == roles


def test_the_services_start_from_the_image_and_run_the_main_job(secrets_file, tmp_path):
    services = resolved(secrets_file)["services"]
    image = dockerfile.build(tmp_path / "image")
    assert not re.match(r"root|0\b", image.user)
    names = (*AGENTS, "worker", "api")
    addresses = dict(zip(names, free_addresses(len(names)), strict=True))

    def in_container(name: str, command: list[str]) -> tuple[list[str], dict[str, Any]]:
        """A command as it would run in that service's container."""
        volumes = {mount["target"]: mount["source"] for mount in services[name].get("volumes", [])}
        (data := tmp_path / volumes.get("/data", name)).mkdir(exist_ok=True)
        variables = {"SAYSO_DATA_DIR": str(data)}
        for key, value in services[name]["environment"].items():
            if value is not None:
                variables[key] = re.sub(r"[\w.]+:\d+\b", lambda m: hosts.get(m[0], m[0]), value)
        if "SAYSO_DATABASE_URL" in variables:
            variables["SAYSO_DATABASE_URL"] = database
        port = addresses[name].rpartition(":")[2]
        words = [word.replace("8000", port).replace("0.0.0.0", "127.0.0.1") for word in command]
        return words, {"cwd": data, "env": image.environment | variables}

    def execute(name: str, *command: str) -> subprocess.CompletedProcess[str]:
        words, options = in_container(name, list(command))
        return subprocess.run(words, **options, capture_output=True, text=True, timeout=120)

    def status(agent: str, path: str, login: bool = True) -> int:
        """Pings the agent, with the Host header that it gets inside Compose."""
        url = httpx2.URL(services["api"]["environment"][f"SHOP_{agent.upper()}_URL"])
        return http.post(
            f"http://{addresses[agent]}{path}",
            json={"jsonrpc": "2.0", "id": 1, "method": "ping"},
            headers={"Host": url.netloc.decode()},
            auth=(url.username, url.password if login else "wrong"),
        ).status_code

    with ExitStack() as stack:
        http = stack.enter_context(httpx2.Client(trust_env=False, timeout=60))
        database = stack.enter_context(stack.enter_context(cluster()).database("template1"))
        collector = stack.enter_context(collecting())
        hosts = {f"{name}:8000": address for name, address in addresses.items()}
        hosts["jaeger:4318"] = collector.url.removeprefix("http://")
        assert execute("api", *image.health_check).returncode, "Healthy before it has started."
        for name in names:
            words, options = in_container(name, services[name]["command"])
            process = stack.enter_context(
                started(words, log := tmp_path / f"{name}.log", **options)
            )
            await_ready(process, f"http://{addresses[name]}/healthz", log)
        done = execute("api", "sayso", "run", MAIN_JOB, "--json")
        assert json.loads(done.stdout or "{}").get("outcome") == "VERIFIED_SUCCESS", done
        for name in names:
            assert execute(name, *image.health_check).returncode == 0, name
        for agent, other in zip(AGENTS, AGENTS[1:] + AGENTS[:1], strict=True):
            assert status(agent, f"/{agent}") == 200
            assert status(agent, f"/{agent}", login=False) == 401
            assert status(agent, f"/{other}") == 404
        assert [path.parent.name for path in tmp_path.glob("*/shop.db")] == ["shop"]
    assert {"sayso", "sayso-shop"} <= {span.resource["service.name"] for span in collector.spans()}
