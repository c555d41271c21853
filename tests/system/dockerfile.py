"""Follows the Dockerfile without Docker, with a folder in place of the image's root.

This machine's Python stands in for the base image. Adding the user needs root, and is left
out. So is compiling bytecode ahead, which would only take time.
"""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path
from string import Template

from tests.support.programs import ROOT

_PROJECT_PREFIXES = ("SAYSO_", "SHOP_", "OTEL_", "LANGFUSE_", "DEPLOY_", "WITH_", "COMPOSE_")
HOST_ENVIRONMENT = {
    name: value
    for name, value in os.environ.items()
    if not name.startswith((*_PROJECT_PREFIXES, "OPENAI_", "ANTHROPIC_", "PYTHON", "VIRTUAL_ENV"))
} | {"PATH": f"{Path(sys.base_prefix, 'bin')}{os.pathsep}{os.environ['PATH']}"}


@dataclass
class Image:
    environment: dict[str, str] = field(default_factory=HOST_ENVIRONMENT.copy)
    user: str = "root"
    health_check: list[str] = field(default_factory=list)


def instructions() -> list[tuple[str, str]]:
    text = re.sub(r"(?m)^#.*\n", "", (ROOT / "Dockerfile").read_text()).replace("\\\n", "")
    return re.findall(r"(?m)^([A-Z]+) +(.*)$", text)


def build(root: Path) -> Image:
    """Each stage has a root of its own, and the last one's is `root`."""
    stages = [rest.split()[-1] for word, rest in instructions() if word == "FROM"]
    image, workdir = Image(), root
    for word, rest in instructions():
        rest = re.sub(r"(?<![\w.])/(opt|src|data)\b", lambda path: f"{root}{path[0]}", rest)
        match word:
            case "FROM":
                if root.exists():
                    root.rename(root.with_name(stages.pop(0)))
                root.mkdir()
                image, workdir = Image(), root
            case "ENV":
                for name, _, value in (pair.partition("=") for pair in shlex.split(rest)):
                    image.environment[name] = Template(value).substitute(image.environment)
            case "WORKDIR":
                (workdir := Path(rest)).mkdir(parents=True, exist_ok=True)
            case "COPY":
                _copy(rest.split(), root, workdir)
            case "RUN" if "useradd" not in rest:
                rest = rest.replace("uv sync", "uv sync --no-compile-bytecode")
                done = subprocess.run(
                    rest,
                    shell=True,
                    cwd=workdir,
                    env=image.environment,
                    capture_output=True,
                    text=True,
                )
                assert done.returncode == 0, f"RUN {rest}\n{done.stderr}"
            case "USER":
                image.user = rest
            case "HEALTHCHECK":
                image.health_check = json.loads(rest.partition("CMD")[2])
            case _ if word not in ("RUN", "VOLUME", "EXPOSE", "CMD"):
                raise NotImplementedError(f"The Dockerfile instruction {word}")
    return image


def _copy(words: list[str], root: Path, workdir: Path) -> None:
    *sources, target = words
    if stage := re.fullmatch(r"--from=(\w+)", sources[0]):
        [source] = sources[1:]
        Path(target).parent.mkdir(parents=True, exist_ok=True)
        (root.with_name(stage[1]) / Path(source).relative_to(root)).rename(target)
        return
    rules = (ROOT / ".dockerignore").read_text().splitlines()
    ignored = shutil.ignore_patterns(*(rule[3:] for rule in rules if rule.startswith("**/")))
    for source in sources:
        assert f"!{source}" in rules, f".dockerignore keeps {source} from the builder."
        if (ROOT / source).is_dir():
            shutil.copytree(ROOT / source, workdir / target, ignore=ignored)
        else:
            shutil.copy(ROOT / source, workdir / target)
