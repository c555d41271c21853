"""Write tests/releases/VERSION: this version's databases, which every later one must open.

Usage: python scripts/release_fixture.py [FOLDER]
It needs PostgreSQL's programs, with pg_dump on the PATH.
"""

import asyncio
import gzip
import json
import re
import shutil
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from importlib.metadata import version
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
sys.path.insert(0, str(ROOT))

from sayso.audit.verify import export_heads  # noqa: E402
from sayso.core.events import KINDS  # noqa: E402
from sayso_shop import carts, orders  # noqa: E402
from sayso_shop.database import open_shop  # noqa: E402
from tests.support.postgresql import cluster  # noqa: E402
from tests.support.scripted_model import fenced, scripted_model  # noqa: E402
from tests.support.world import PAY, World  # noqa: E402

TEST_ONLY_KEY = "00" * 32
PEOPLE = ("ann", "bo", "cy", "di", "ed", "flo")
LIMIT, DEPOSIT = "bank.set_limit(cents=7)", "bank.deposit(cents=5)"
REMEMBER = 'remember(email="ann@example.com")\nanswer("Noted.")'


async def with_models(world):
    """The runs of a first start, under a rulebook that has models."""
    async with scripted_model() as model:
        model.say("planner", fenced(REMEMBER))
        model.say("critic", '{"findings": []}')
        world.configuration["models"] = {
            role: {"name": f"openai:{role}", "url": model.url} for role in ("planner", "critic")
        }
        async with world.serving() as ann:
            planned = await ann.run(None, "my address is ann@example.com")
            left = await ann.run(LIMIT, mode="review")
    del world.configuration["models"]
    return {"planned": planned, "cancelled": left}


async def finished_runs(world, ann, left):
    await ann.json("POST", f"/v1/runs/{left['id']}/cancel")
    await ann.finished(left)
    edited = await ann.decide(await ann.run(f"{LIMIT}\n{PAY}"), "edit", plan=LIMIT)
    undo = await ann.settled(await ann.json("POST", f"/v1/runs/{edited['id']}/undo"))
    world.bank.arm("deposit", "lie")
    sent_again = await ann.decide(await ann.run(f"{DEPOSIT}\n{LIMIT}"), "did_not_happen")
    return {"edited": edited, "undo": undo, "undoable": sent_again}


async def unfinished_runs(world, people):
    waiting = await people["bo"].run(PAY)
    world.bank.arm("deposit", "lie")
    in_doubt = await people["cy"].run(DEPOSIT)
    world.bank.arm("pay", "hold_after")
    cut_off = await people["di"].run(PAY)
    await people["di"].post_decision(cut_off, "approve")
    await world.bank.held("pay")
    world.bank.arm("set_limit", "hold_before")
    queued = await people["flo"].start(LIMIT)  # On PostgreSQL, the one driver is taken.
    if not world.deps.store.cluster:  # SQLite has no queue, so its write is held instead.
        await world.bank.held("set_limit")
    return {
        "waiting": ("bo", waiting),
        "in_doubt": ("cy", in_doubt),
        "cut_off": ("di", cut_off),
        "queued": ("flo", queued),
    }


async def as_seen(user, client, run):
    events = await client.events(run)
    return {"user": user, "view": await client.get(run, at=events[-1]["id"]), "events": events}


def copy_sqlite(settings, folder):
    """Copies the database with a small page size, to keep the file small."""
    with closing(sqlite3.connect(settings.data_dir / "sayso.db")) as live:
        live.execute("PRAGMA page_size = 1024")
        live.execute("VACUUM INTO ?", [str(folder / "sayso.db")])


def copy_postgresql(settings, folder):
    """As plain SQL that any driver can send: no COPY, and none of psql's own commands."""
    command = ["pg_dump", "--inserts", "--no-owner", "--no-privileges", settings.database]
    dump = subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout
    dump = re.sub(rb"(?m)^\\(un)?restrict .*\n", b"", dump)
    (folder / "dump.sql.gz").write_bytes(gzip.compress(dump))


async def write(world, folder, copy):
    """The copy is of a live database: what a crash at that moment would leave."""
    world.contract("deposit", settle=None)
    first = await with_models(world)
    async with world.serving(concurrency=1) as ann:
        people = {name: ann.named(name, "customer") for name in PEOPLE}
        erased = await people["ed"].run(REMEMBER)
        (await people["ed"].request("DELETE", "/v1/me/data")).raise_for_status()
        hers = first | await finished_runs(world, ann, first["cancelled"])
        runs = {name: ("ann", run) for name, run in hers.items()}
        runs |= await unfinished_runs(world, people)
        seen = {name: await as_seen(who, people[who], run) for name, (who, run) in runs.items()}
        if missing := KINDS.keys() - {e["event"] for run in seen.values() for e in run["events"]}:
            sys.exit(f"No run has these kinds of event: {', '.join(sorted(missing))}.")
        saved = {
            "test_only_master_key": TEST_ONLY_KEY,
            "heads": [line async for line in export_heads(world.deps.store)],
            "bank": {t: world.bank.sql(f"SELECT * FROM {t}") for t in ("accounts", "payments")},
            "erased": erased["id"],
            "runs": seen,
        }
        folder.mkdir(parents=True)
        copy(world.settings, folder)
        saved["written_at"] = time.time()
        world.bank.disarm()
        world.bank.release()
    (folder / "saved.json.gz").write_bytes(gzip.compress(json.dumps(saved, indent=1).encode()))
    shutil.copyfile(world.settings.config, folder / "sayso.yaml")


def write_one(folder, copy, database_url=None):
    with tempfile.TemporaryDirectory() as scratch, pytest.MonkeyPatch.context() as patch:
        patch.setenv("SAYSO_MASTER_KEY", TEST_ONLY_KEY)
        asyncio.run(write(World(Path(scratch), patch, database_url), folder, copy))


def write_shop(folder):
    """The demo shop, where ann has an order, and a cart with an offer on it."""
    with tempfile.TemporaryDirectory() as scratch, pytest.MonkeyPatch.context() as patch:
        patch.setenv("SAYSO_DATA_DIR", scratch)
        with closing(open_shop()) as db:
            carts.add_item(db, "ann", "OUT-112", 1)
            orders.checkout(db, "ann", "12 Mill Lane, Leeds", "first")
            carts.add_item(db, "ann", "OUT-101", 2)
            carts.apply_offer(db, "ann", "WELCOME5")
        (folder / "shop.db.gz").write_bytes(gzip.compress(Path(scratch, "shop.db").read_bytes()))


def main():
    folder = Path(sys.argv[1]) if sys.argv[1:] else ROOT / "tests" / "releases" / version("sayso")
    if folder.exists():
        sys.exit(f"{folder} exists. What a release wrote is never written again.")
    write_one(folder / "sqlite", copy_sqlite)
    with cluster() as postgresql, postgresql.database() as url:
        write_one(folder / "postgresql", copy_postgresql, url)
    write_shop(folder)
    size = sum(file.stat().st_size for file in folder.rglob("*") if file.is_file())
    print(f"Wrote {size:,} bytes to {folder}.")


if __name__ == "__main__":
    main()
