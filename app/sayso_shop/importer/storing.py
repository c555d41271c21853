"""Writes the imported products. This is the only stage that changes the shop."""

import signal
import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager

from sayso_shop.catalogue import Catalogue, Product
from sayso_shop.database import open_shop
from sayso_shop.importer.report import Progress
from sayso_shop.refusal import Refusal
from sayso_shop.transactions import writing


@contextmanager
def stored(products: list[Product], progress: Progress) -> Iterator[None]:
    """Replace the catalogue, then run the `with` block.

    Ctrl-C before the commit rolls everything back. From the commit to the end of the block it is
    ignored, so that a completed import is never reported as interrupted.
    """
    progress("Indexing", 0, 1)
    catalogue = Catalogue(products)
    progress("Storing", 0, 1)
    with ExitStack() as afterwards:
        try:
            with closing(open_shop()) as db, writing(db):
                catalogue.store(db)
                handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
                afterwards.callback(signal.signal, signal.SIGINT, handler)
        except sqlite3.Error as error:
            raise Refusal(f"The shop's database refused the products: {error}.") from error
        yield
