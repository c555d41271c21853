"""The reference MCP servers, installed on first use at the versions that the docs name."""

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
    return _from_npm(EXAMPLES / "filesystem/README.md", "filesystem") / ".bin"


def memory():
    """The node_modules that holds the tutorial's server."""
    return _from_npm(ROOT / "docs/tutorial.md", "memory")


def git():
    """The folder that holds mcp-server-git."""
    package = _named(EXAMPLES / "git/README.md", r"mcp-server-git==[\d.]+")
    create = [UV, "venv", "--quiet", "--clear", "--python", sys.executable, "venv"]
    install = [UV, "pip", "install", "--quiet", "--compile-bytecode", "--python", "venv", package]
    return _installed(package, create, [*install, "--exclude-newer", AS_OF]) / "venv/bin"


def _from_npm(page, server):
    package = _named(page, rf"@modelcontextprotocol/server-{server}@[\d.]+")
    install = "npm", "install", "--silent", "--no-audit", "--ignore-scripts", "--prefix", "."
    return _installed(package, [*install, "--before", AS_OF, package]) / "node_modules"


def _named(page, pattern):
    return re.search(pattern, page.read_text("utf-8"))[0]


def _installed(package, *commands):
    folder = ROOT / ".cache" / re.sub(r"[@=]+", "-", package.rpartition("/")[2])
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / "lock"):
        if not (folder / "done").exists():
            for command in commands:
                subprocess.run(command, cwd=folder, check=True)
            (folder / "done").touch()
    return folder
