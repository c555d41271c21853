"""Works out which column holds which field, from the usual names and `--map`."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from difflib import get_close_matches

from sayso_shop.importer.report import ImportRefused, quoted

# Each field's usual column names, the best first.
_USUAL = {
    "id": "id, product id, item id, item number, item no, article number, artikelnummer",
    "sku": "sku, variant sku, product sku, product code, item code, code, reference, ref",
    "title": "title, name, product name, product title, item name, post title, product, item,"
    " produktname, artikelname, bezeichnung, artikel, nom, nombre, nome, naam",
    "price": "regular price, price, variant price, unit price, selling price, retail price,"
    " price amount, price value, list price, preis, prix, precio, prezzo, preco, prijs",
    "price_cents": "price cents, price in cents",
    "sale_price": "sale price, special price, discounted price",
    "sale_starts": "date sale price starts, special price from date, special from date,"
    " sale starts, sale start",
    "sale_ends": "date sale price ends, special price to date, special to date,"
    " sale ends, sale end",
    "stock": "stock, current stock, stock quantity, stock qty, stock level, variant inventory qty,"
    " inventory quantity, inventory, quantity, qty, quantity in stock, units in stock, on hand,"
    " bestand, lagerbestand, menge, quantite, cantidad, voorraad",
    "in_stock": "in stock, is in stock, stock status, availability, available",
    "category": "category, categories, product category, category name, categories name,"
    " department, kategorie, categorie, categoria",
    "kind": "kind, sub category, style",
    "type": "product type, type, custom product type",
    "description": "description, body html, body, long description, product description, details,"
    " beschreibung, descripcion, descrizione, descricao, beschrijving",
    "summary": "short description, summary",
    "rating": "rating, average rating, rating rate, rating average, stars",
    "published": "published, published on online store, product online, active, enabled",
    "status": "status, post status",
    # Shop systems add these columns to link variants to their products.
    "visibility": "visibility in catalog, visibility",
    "parent": "parent",
    "handle": "handle, url handle",
    "option1": "option1 value, option1",
    "option2": "option2 value, option2",
    "option3": "option3 value, option3",
    "stock_tracker": "variant inventory tracker, inventory tracker, manage stock",
    "store_view": "store view code",
    "attribute_set": "attribute set code",
    "variations": "configurable variations",
    "members": "associated skus",
}
PRICES = ("price", "price_cents", "sale_price")
_UNIT = re.compile(r"\(.*|\[.*|[ _](in[ _])?(usd|eur|gbp|cad|aud|chf)\s*$", re.IGNORECASE)


def normalise(name: str) -> str:
    """Normalise a name, so that "Unit Price", "unit_price" and "unitPrice" are equal."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKD", name).casefold()))


_FIELD_AND_RANK = {
    normalise(name): (field, rank)
    for field, names in _USUAL.items()
    for rank, name in enumerate(names.split(","))
}


def check_fields(mapping: Mapping[str, str]) -> None:
    for field in mapping:
        if field not in _USUAL:
            close = get_close_matches(field, _USUAL, n=1)
            hint = f"Did you mean {close[0]}? " if close else ""
            raise ImportRefused(
                f"--map names the unknown field {quoted(field)}. {hint}"
                f"The fields are {', '.join(_USUAL)}."
            )


def candidates(names: Sequence[str], mapping: Mapping[str, str]) -> dict[str, list[int]]:
    """For each field, the positions of the columns that fit it best."""
    ranked: dict[str, dict[tuple[int, bool], list[int]]] = {}
    for position, name in enumerate(names):
        for field, rank in _fits(name, mapping):
            ranked.setdefault(field, {}).setdefault(rank, []).append(position)
    return {field: ranks[min(ranks)] for field, ranks in ranked.items()}


def _fits(name: str, mapping: Mapping[str, str]) -> list[tuple[str, tuple[int, bool]]]:
    whole = normalise(name)
    mapped = [
        (field, (0, column != name.strip()))
        for field, column in mapping.items()
        if column and normalise(column) == whole
    ]
    usual = _FIELD_AND_RANK.get(whole) or _FIELD_AND_RANK.get(normalise(_UNIT.sub("", name[:200])))
    if mapped or usual is None:
        return mapped
    field, rank = usual
    overridden = field in mapping or (field == "price_cents" and "price" in mapping)
    return [] if overridden else [(field, (rank, whole not in _FIELD_AND_RANK))]


def find_columns(names: Sequence[str], mapping: Mapping[str, str]) -> dict[str, int]:
    """Each field's position in `names`. Refuses the file if two columns fit equally well."""
    found = candidates(names, mapping)
    for field, (first, *others) in found.items():
        if others:
            raise ImportRefused(
                f"Both {quoted(names[first])} and {quoted(names[others[0]])} could be the {field}."
                f" Rename one, or choose with --map {field}=COLUMN."
            )
    return {field: positions[0] for field, positions in found.items()}


def require_columns(names: Sequence[str], mapping: Mapping[str, str]) -> None:
    """Refuse a file that lacks a title, a price or a column that --map names."""
    found = candidates(names, mapping)
    shown = ", ".join([quoted(name) for name in names if name.strip()][:60])
    for field, column in mapping.items():
        if column and field not in found:
            raise ImportRefused(
                f"--map names the column {quoted(column)}, but the file has {shown}."
            )
    for needed in (("title",), PRICES):
        if found.keys().isdisjoint(needed):
            raise ImportRefused(
                f"No column holds the {needed[0]}. Name it with --map {needed[0]}=COLUMN."
                f" The file has {shown}."
            )
