"""MCP servers and clients, installed on first use at the versions that the docs name."""

import re
import subprocess
import sys

from filelock import FileLock

from tests.support.programs import ROOT, UV

EXAMPLES = ROOT / "examples"
AS_OF = "2026-12-24"
"""The servers' dependencies are resolved as of this date, because they shape the pinned schemas."""


def filesystem():
    """The folder that holds mcp-server-filesystem."""
    return _server(EXAMPLES / "filesystem/README.md", "filesystem") / ".bin"


def memory():
    """The node_modules that holds the tutorial's server."""
    return _server(ROOT / "docs/tutorial.md", "memory")


def git():
    """The folder that holds mcp-server-git."""
    package = _named(EXAMPLES / "git/README.md", r"mcp-server-git==[\d.]+")
    return from_pypi(package, "--compile-bytecode")


def sqlite():
    """The folder that holds mcp-server-sqlite, which needs the first major version of the SDK."""
    return from_pypi(_named(EXAMPLES / "sqlite/README.md", r"mcp-server-sqlite==[\d.]+"), "mcp<2")


def from_pypi(package, *more):
    """The bin folder of an environment of the package's own. `more` is for `uv pip install`."""
    create = [UV, "venv", "--quiet", "--clear", "--python", sys.executable, "venv"]
    install = [UV, "pip", "install", "--quiet", "--python", "venv", package, *more]
    return _installed(package, create, [*install, "--exclude-newer", AS_OF]) / "venv/bin"


def from_npm(package, *more):
    """The node_modules of a folder of the package's own. `more` is for `npm install`."""
    install = "npm", "install", "--silent", "--no-audit", "--ignore-scripts", "--prefix", "."
    return _installed(package, [*install, "--before", AS_OF, package, *more]) / "node_modules"


def _server(page, name):
    return from_npm(_named(page, rf"@modelcontextprotocol/server-{name}@[\d.]+"))


def _named(page, pattern):
    return re.search(pattern, page.read_text("utf-8"))[0]


def _installed(package, *commands):
    folder = ROOT / ".cache" / re.sub(r"(\[.*\])?[@=]+", "-", package.rpartition("/")[2])
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / "lock"):
        if not (folder / "done").exists():
            for command in commands:
                subprocess.run(command, cwd=folder, check=True)
            (folder / "done").touch()
    return folder
