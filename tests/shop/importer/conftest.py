from datetime import date

import pytest

from sayso_shop.importer.options import ImportOptions
from sayso_shop.importer.pipeline import read_catalogue
from sayso_shop.importer.report import ImportRefused


@pytest.fixture
def read(tmp_path):
    """Save text or bytes as a file and read it, on 15 June 2030."""

    def read(content, name="products.csv", **options):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_catalogue(path, ImportOptions(today=date(2030, 6, 15), **options))

    return read


@pytest.fixture
def refusal(read):
    """The message with which a file is refused."""

    def refusal(*file, **options):
        with pytest.raises(ImportRefused) as caught:
            read(*file, **options)
        return str(caught.value)

    return refusal
