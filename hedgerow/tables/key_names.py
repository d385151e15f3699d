"""What a column's name says of it: that it names a person or thing, or a place."""

import re

from hedgerow.text import name_pieces

_KEY_PIECES = {"id", "key", "uuid", "guid", "no", "nr", "ref", "number", "code"}
_THINGS = re.compile(
    r"(cust(omer)?|client|user|person|patient|subject|participant|member|account|acct|household|family|"
    r"employee|student|policy|borrower|device|machine|store|shop|company|firm|site|session|[pu]id)(id|no)?"
)
_LISTED = re.compile(r"item|sku|product|dept|department|branch|outlet|station|warehouse|plant|route")
_PLACES = re.compile(
    r"zip(code)?\d?|post(al)?code|postal|plz|city|town|county|district|borough|suburb|neighbou?rhood|tract|"
    r"municipality|state|province|region|country|lat(itude)?|lon(g|gitude)?|lng|easting|northing"
)


def naming(name: str) -> int:
    """2 for a name that says whose the row is, 1 for that of any other key, and otherwise 0.

    >>> [naming(name) for name in ("customerID", "id", "Patient", "order_no", "account_age", "zip_code")]
    [2, 2, 2, 1, 0, 0]
    """
    pieces = name_pieces(name) or [""]
    rest = [piece for piece in pieces if piece not in {*_KEY_PIECES, "name", "email"}]
    is_key = pieces[-1] in _KEY_PIECES or pieces[0] == "id"
    if pieces == ["id"] or (rest and _THINGS.fullmatch(rest[-1]) and (is_key or len(rest) == 1)):
        return 2
    return int(is_key and pieces[-1] != "code")


def is_a_label(name: str) -> bool:
    """Whether numbers under this name say which thing a row is of, and not how much or the how-manieth.

    >>> [is_a_label(name) for name in ("Store", "state", "item_nbr", "region_code", "visit_no", "stores")]
    [True, True, True, True, False, False]
    """
    *_, last = pieces = name_pieces(name) or [""]
    rest = [piece for piece in pieces if piece not in {*_KEY_PIECES, "nbr"}]
    is_listed = len(rest) == 1 and bool(_LISTED.fullmatch(rest[0]) or _THINGS.fullmatch(rest[0]))
    return is_listed or last in ("id", "key", "code") or is_place(name)


def is_place(name: str) -> bool:
    """
    >>> [is_place(name) for name in ("zip_code", "PostCode", "pickup_lat", "region_id", "long_term")]
    [True, True, True, True, False]
    """
    pieces = name_pieces(name)
    rest = [piece for piece in pieces if piece not in {*_KEY_PIECES, "name"}]
    return any(_PLACES.fullmatch(text) for text in ("".join(pieces), *rest[-1:]))
