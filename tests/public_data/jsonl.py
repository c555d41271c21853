"""Reads a JSON Lines file."""

import json
from pathlib import Path
from typing import Any

Json = dict[str, Any]


def read_jsonl(path: Path) -> list[Json]:
    with path.open(encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]
