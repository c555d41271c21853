"""Opens the shop's SQLite database. Outside a transaction, each statement commits by itself."""

import os
import sqlite3
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from importlib.resources import files
from pathlib import Path

from sayso_shop.catalogue import Catalogue, Product
from sayso_shop.demo.seed import demo_offers, demo_products
from sayso_shop.offers import create_offer
from sayso_shop.refusal import Refusal

FORMAT = 1
_LOCK_WAIT_SECONDS = 25


def open_shop() -> sqlite3.Connection:
    """Connect to `shop.db` in the data folder. A new shop starts with the demo catalogue.

    The caller closes the connection.
    """
    path = Path(os.environ.get("SAYSO_DATA_DIR") or ".sayso").expanduser() / "shop.db"
    with ExitStack() as on_refusal:
        try:
            if not path.exists():
                _create(path)
            db = on_refusal.enter_context(closing(_connect(path)))
            (found,) = db.execute("PRAGMA user_version").fetchone()
        except (OSError, sqlite3.DatabaseError) as error:
            raise Refusal(f"The shop's database {path} cannot be opened: {error}.") from error
        if found != FORMAT:
            reason = f"{path} has format {found}, but this version of the shop reads {FORMAT}."
            raise Refusal(reason)
        on_refusal.pop_all()
    return db


def _connect(path: Path) -> sqlite3.Connection:
    db = sqlite3.connect(path, timeout=_LOCK_WAIT_SECONDS, isolation_level=None)
    db.row_factory = sqlite3.Row
    return db


def _create(path: Path) -> None:
    """Build the database in a temporary folder and link it into place, so racing starts agree."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        draft = Path(folder, path.name)
        draft.touch(mode=0o600)  # Orders contain addresses.
        with closing(_connect(draft)) as db:
            db.execute("PRAGMA synchronous = OFF")
            db.executescript(files("sayso_shop").joinpath("schema.sql").read_text("utf-8"))
            replace_catalogue(db, demo_products())
            for offer in demo_offers():
                create_offer(db, offer)
            db.execute("PRAGMA synchronous = FULL")
            db.execute(f"PRAGMA user_version = {FORMAT}")
            db.execute("PRAGMA journal_mode = WAL")
        with suppress(FileExistsError):
            path.hardlink_to(draft)


@contextmanager
def write_transaction(db: sqlite3.Connection) -> Iterator[None]:
    """Take the write lock first, so that what the block reads stays true until it commits."""
    with db:
        db.execute("BEGIN IMMEDIATE")
        yield


@contextmanager
def read_transaction(db: sqlite3.Connection) -> Iterator[None]:
    """Give the block a consistent snapshot, even while the catalogue is being replaced."""
    with db:
        db.execute("BEGIN")
        yield


def replace_catalogue(db: sqlite3.Connection, products: Iterable[Product]) -> int:
    """Replace all products in one transaction, and return their number.

    Offers and orders stay. A cart loses the lines whose products are gone.
    """
    # Build the index before taking the write lock, so that shoppers wait as little as possible.
    catalogue = Catalogue(products)
    with write_transaction(db):
        catalogue.store(db)
    return len(catalogue.products)
