"""Names, counts, numbers and URLs as messages and reports write them."""

import difflib
import json
import re
from collections.abc import Iterable
from decimal import Decimal

TRUE_SPELLINGS, FALSE_SPELLINGS = ("true", "yes", "t", "y"), ("false", "no", "f", "n")
_YAML_CONSTANTS = ("y", "n", "yes", "no", "on", "off", "true", "false", "null")
_URL = re.compile(r"(?:https?)?://\S*?(?=[:,.;)\"']*(?:\s|$))")
# Greedy up to the last @, since people leave @ and / unescaped in passwords.
_CREDENTIALS = re.compile(r"://[^:/?]*:(.*)@|https?://([^:/?@]+)@", re.DOTALL)
_GLOB_ENDING = re.compile(r"[\w?*/-]*(\.[a-z]{2,7}){1,2}")
_KEYWORD = re.compile(r"(?i)\b((?:password|passwd|pwd)\s*=\s*)('[^']*'|\{[^}]*\}|[^\s;&]+)")


def did_you_mean(name: str, options: Iterable[str]) -> str:
    """A sentence that offers the nearest option, or else lists the first few.

    >>> did_you_mean("prise", ["area", "price"])
    'Did you mean "price"?'
    >>> did_you_mean("z", ["area", "price"])
    'Choose from "area", "price".'
    """
    spelled = {option.casefold(): option for option in options}
    nearest = difflib.get_close_matches(name.casefold(), spelled, n=1)
    if nearest:
        return f'Did you mean "{spelled[nearest[0]]}"?'
    return f"Choose from {quoted_list(spelled.values(), most=15)}."


def quoted_list(names: Iterable[object], most: int = 5) -> str:
    """The first few names in quotes, and how many more there are.

    >>> quoted_list("abc", most=2)
    '"a", "b" and 1 more'
    """
    listed = list(names)
    shown = ", ".join(f'"{name}"' for name in listed[:most])
    return shown if len(listed) <= most else f"{shown} and {len(listed) - most:,} more"


def counted(count: int, noun: str) -> str:
    """A count with its noun.

    >>> counted(1, "row"), counted(1200, "row")
    ('1 row', '1,200 rows')
    """
    return f"{count:,} {noun}" + ("" if count == 1 else "s")


def percent(share: float) -> str:
    """Never 0% for something, nor 100% for less than everything.

    >>> [percent(share) for share in (0, 0.00001, 0.034, 0.5, 0.9999, 1)]
    ['0%', '<0.1%', '3.4%', '50%', '>99.9%', '100%']
    """
    edge = min(share, 1 - share)
    if 1e-9 < edge < 0.001:
        return "<0.1%" if share < 0.5 else ">99.9%"
    return f"{share:.1%}" if 1e-9 < edge < 0.1 else f"{share:.0%}"


def listed(items: Iterable[str]) -> str:
    """
    >>> listed("abc"), listed("a")
    ('a, b and c', 'a')
    """
    *others, last = items
    return f"{', '.join(others)} and {last}" if others else last


def sentences(*parts: str | None) -> str:
    return " ".join(part for part in parts if part)


def quoted(text: str) -> str:
    r"""On one line, whatever it holds.

    >>> print(quoted('a "b"\nc'))
    "a \"b\"\nc"
    """
    return json.dumps(text, ensure_ascii=False)


def spell_number(value: float | None) -> str:
    """
    >>> [spell_number(value) for value in (0.77123, 27287.4, 36.277, 0.000123, None)]
    ['0.771', '27,287', '36.28', '0.000123', '-']
    """
    if value is None:
        return "-"
    size = abs(value)
    if size >= 1e15 or 0 < size < 0.01:
        return f"{value:.3g}"
    return f"{value:,.{0 if size >= 1_000 else 1 if size >= 100 else 2 if size >= 10 else 3}f}"


def spell_decimal(value: float, digits: int) -> str:
    """To so many significant digits, with an exponent only where the zeros could not be counted.

    >>> [spell_decimal(value, 4) for value in (-1.895772e-05, 1234567.0, -0.0, 1e-30)]
    ['-0.00001896', '1235000', '0', '1e-30']
    """
    short = f"{value:z.{digits}g}"
    return f"{Decimal(short):f}" if 1e-12 < abs(value) < 1e15 else short


def spell_amount(value: float, digits: int) -> str:
    """A value of a table. Four figures take no separator, since they may be a year.

    >>> [spell_amount(value, 5) for value in (1950, 168_080.4, 0.00001234)]
    ['1950', '168,080', '0.00001234']
    """
    return f"{value:,.0f}" if 1e4 <= abs(value) < 1e15 else spell_decimal(value, digits)


def spell_exactly(value: float) -> str:
    """The shortest decimal that reads back as this number.

    >>> [spell_exactly(value) for value in (1950.0, 0.00001, 26.5)]
    ['1950', '0.00001', '26.5']
    """
    return (f"{Decimal(repr(value)):f}" if 1e-12 < abs(value) < 1e21 else repr(value)).removesuffix(".0")


def printable(text: str) -> str:
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)


def yaml_text(text: str) -> str:
    """A YAML scalar that reads back as this text.

    >>> print(yaml_text("age"), yaml_text("no"), yaml_text("debt: income"))
    age "no" "debt: income"
    """
    if re.fullmatch(r"[^\W\d][\w./-]*( [\w./-]+)*", text) and text.lower() not in _YAML_CONSTANTS:
        return text
    escaped = json.dumps(text, ensure_ascii=False)
    return "".join(char if char.isprintable() else f"\\U{ord(char):08x}" for char in escaped)


def name_pieces(name: str) -> list[str]:
    """
    >>> name_pieces("customerID"), name_pieces("Yr.Sold_2")
    (['customer', 'id'], ['yr', 'sold', '2'])
    """
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())


def redact(text: str) -> str:
    """A message without its passwords and query strings.

    >>> redact("https://files.example/loans.csv?sig=abc: not found")
    'https://files.example/loans.csv?***: not found'
    """
    return _KEYWORD.sub(r"\1***", _URL.sub(lambda url: redact_url(url[0]), text))


def redact_url(url: str) -> str:
    """A URL, which may hold spaces, without its password and its query string. A path stays as it is.

    >>> redact_url("postgresql://ann:s3cret@db/loans"), redact_url("https://files.example/a b.csv?TOKEN")
    ('postgresql://ann:***@db/loans', 'https://files.example/a b.csv?***')
    """
    address, mark, query = url.partition("?")
    is_glob = not re.search("(?i)https?://", address) and _GLOB_ENDING.fullmatch(query)
    has_query = bool(mark) and "://" in address and not is_glob
    shown = address if has_query else url
    if found := _CREDENTIALS.search(url):
        start, end = found.span(found.lastindex or 0)
        # Past a ?, nobody can tell a password's end from a query's @.
        if end > len(shown):
            return f"{shown[:start]}***"
        shown = f"{shown[:start]}***{shown[end:]}"
    return f"{shown}?***" if has_query else shown


def spell_length(length: float, unit: str) -> str:
    """A stretch of time. Days become whichever unit reads best.

    >>> [spell_length(days, "day") for days in (0.25, 10, 100, 900)], spell_length(2, "period")
    (['6 hours', '10 days', '3 months', '2.5 years'], '2 periods')
    """
    size = 1.0
    if unit == "day" and length >= 730:
        return f"{length / 365.25:.2g} years"
    if unit == "day" and not 1 <= length < 59:
        unit, size = ("hour", 1 / 24) if length < 1 else ("month", 365.25 / 12)
    return counted(max(1, round(length / size)), unit)
