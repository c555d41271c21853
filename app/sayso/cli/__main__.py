"""`python -m sayso.cli`, by which `sayso mcp` starts a server with its own interpreter."""

from sayso.cli.main import main

main()
