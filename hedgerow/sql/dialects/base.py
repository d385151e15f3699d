"""What differs between the databases, and how values are written for them.

Every name and every text goes through sqlglot, which quotes it. The arithmetic around them holds only numbers
and our own aliases, and is joined as text: a syntax tree of a million nodes would take a minute to print.
"""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import lru_cache

from sqlglot import exp

from hedgerow.sql import letters

_GROUP = 20
DIGITS = "^[+-]?([0-9]+[.]?[0-9]*|[.][0-9]+)"
_DAY = "[0-9]{{4}}-(0[1-9]|1[0-2])-(0[1-9]|[12][0-9]|3[01])"
_CLOCK = "[T ]([01][0-9]|2[0-3]):[0-5][0-9](:[0-5][0-9]([.][0-9]+)?)?"
PLAIN_TIME = f"'^{_DAY}({_CLOCK})?$'"
ZONED_TIME = f"'^{_DAY}{_CLOCK} ?(Z|[+-](0[0-9]|1[0-5])(:?[0-5][0-9]){{{{0,2}}}})$'"
_SPACES_TRIMMED = " \xa0\u1680\u202f\u205f\u3000" + "".join(map(chr, range(0x2000, 0x200B)))
_CYCLE_DAYS, _CYCLE_YEARS = 146_097, 400
"""The calendar repeats after these."""
SPAN = "'^(-?[0-9]+ days?)?,? ?([+-]?[0-9]+:[0-5][0-9](:[0-5][0-9]([.][0-9]+)?)?)?$'"
INTERVAL = "REPLACE(REPLACE({0}, ',', ''), '+', '')"


class Dialect(ABC):
    """SQL as most databases write it. In a template, {0} is the value, and unreadable text gives NULL."""

    name: str
    """As sqlglot and `--dialect` know it."""
    title: str
    """As its makers write it. In lower case, it is SQLAlchemy's name."""
    most_columns: int
    most_steps = 900
    """Each step reads the one before, and the databases limit how deep such a chain may be."""
    trimmed: str
    """Any column as text, without the characters {1} at its ends."""
    to_number: str
    to_microseconds: str
    """From an ISO date, since 1970 in UTC."""
    to_seconds: str
    """From a time or a duration, as in 02:30 or 1 day 02:30:00."""
    to_timestamp: str
    """From microseconds, in the form that a table's own date column could have."""
    in_iso = "{0}"
    """A date column as something whose text is ISO 8601, whatever the session's settings."""
    month = "EXTRACT(MONTH FROM DATE '1970-01-01' + CAST({0} AS INTEGER))"
    """Of a whole count of days since 1970."""
    greatest, least, character, position = "GREATEST", "LEAST", "CHR", "STRPOS"
    by_code_point = ""
    """Follows a text, so that it is ordered as Python orders it."""
    unescaped = ""
    """Follows LIKE, so that a backslash is a character like any other."""
    fence = ""
    """A limit that cuts nothing, but stops the planner from copying a step's expressions into each use."""
    exact_logs: tuple[int, ...] = ()
    """The bases that have a function of their own, which is exact for their powers."""
    any_sum, any_product, any_quotient = "{0} + {1}", "{0} * {1}", "{0} / NULLIF({1}, 0)"
    """Of floats of any size, as `arithmetic.py` wants them."""
    smallest_factor = 0.0
    """A number nearer to 0 could make an error of its product with a model's coefficient."""
    knows_unicode = False
    """Otherwise a change of case is long, and repeats its argument."""
    composed: str
    """A text with each accent and its letter as one character."""
    trim = "TRIM"
    lacks: tuple[type[exp.Expr], ...] = ()
    has_lambdas = False
    is_a_file = False
    """Its URL holds a path, and connecting would create what is not there."""

    def identifier(self, name: str) -> str:
        return exp.to_identifier(name, quoted=True).sql(self.name)

    def text(self, value: str) -> str:
        r"""With invisible characters by their codes, so that no editor or terminal changes them.

        >>> from hedgerow.sql.dialects import SQLite
        >>> print(SQLite().text("it's\t"))
        ('it''s' || CHAR(9))
        """
        hidden = "".join(sorted({letter for letter in value if not letter.isprintable()}))
        pieces = re.split(f"([{hidden}])", value) if hidden else [value]
        written = [
            f"{self.character}({ord(piece)})" if at % 2 else _quoted(piece, self.name)
            for at, piece in enumerate(pieces)
            if piece or not hidden
        ]
        return written[0] if len(written) == 1 else f"({joined(written, '||')})"

    def number(self, value: float) -> str:
        """A 64-bit float, where a bare 0.1 could be a slow or a rounded decimal.

        >>> from hedgerow.sql.dialects import DIALECTS
        >>> [dialect.number(-0.1) for dialect in DIALECTS.values()]
        ["'-0.1'::float8", '-0.1e0', '-0.10000000000000001']
        """
        return self._float(max(-1e300, min(float(value), 1e300)))

    def number_as_text(self, value: str) -> str:
        """With 7.0 as 7, and any other number as Python writes it."""
        is_whole = f"{value} = FLOOR({value}) AND ABS({value}) < 1e15"
        digits = f"CAST(CAST({value} AS BIGINT) AS TEXT)"
        return f"CASE WHEN {is_whole} THEN {digits} {self._float_as_text(value)} END"

    def recased(self, value: str, case: str) -> str:
        """In LOWER or UPPER case, in every alphabet."""
        return f"{case}({value})"

    def folded(self, value: str) -> str:
        """The same for categories that differ only in case."""
        for letter, fold in letters.FOLDS.items():
            value = f"REPLACE({value}, '{letter}', {self.text(fold)})"
        return self.recased(value, "LOWER")

    def stripped(self, value: str) -> str:
        return f"{self.trim}({value}, {self.text(_SPACES_TRIMMED)})"

    def lookups(self, sql: str) -> dict[str, str]:
        """The SELECT of each table of letters that this SQL reads, by name."""
        return {}

    def objection(self, select: str, steps: int) -> str | None:
        """Why the database would refuse to run it."""
        return (
            f"it has {steps:,} steps, and the limit is {self.most_steps:,}"
            if steps > self.most_steps
            else None
        )

    def largest(self, values: Sequence[str]) -> str:
        return nested(values, lambda group: f"{self.greatest}({', '.join(group)})")

    def extreme(self, function: str, values: Sequence[str]) -> str:
        """The `least` or the `greatest` of those that are not NULL."""
        return f"{function}({', '.join(values)})"

    def date_part(self, name: str, days: str) -> str:
        """The year, month, day, doy or dow of a whole count of days since 1970."""
        part = self._date_part(name, _in_one_cycle(days))
        return f"({part} + {_CYCLE_YEARS} * FLOOR({days} / {_CYCLE_DAYS}))" if name == "year" else part

    def days_in_months(self, count: int, days: str) -> str:
        """How many days pass in `count` months from that day."""
        cycles = int(count / (12 * _CYCLE_YEARS))
        rest = self._days_in_months(count - cycles * 12 * _CYCLE_YEARS, _in_one_cycle(days))
        return f"{rest} + {cycles * _CYCLE_DAYS}" if cycles else rest

    def _date_part(self, name: str, days: str) -> str:
        return f"CAST(EXTRACT({name.upper()} FROM {self._date(days)}) AS DOUBLE PRECISION)"

    def _days_in_months(self, count: int, days: str) -> str:
        return f"CAST({self._date(days)} + INTERVAL '{count} months' AS DATE) - {self._date(days)}"

    def _date(self, days: str) -> str:
        return f"(DATE '1970-01-01' + CAST({days} AS INTEGER))"

    def _float_as_text(self, value: str) -> str:
        """The last branches of a CASE."""
        return f"ELSE CAST({value} AS TEXT)"

    @abstractmethod
    def _float(self, value: float) -> str: ...


def joined(terms: Sequence[str], operator: str, gap: str = " ") -> str:
    """In nested groups, since the databases refuse an expression that is a thousand levels deep."""
    between = f"{gap}{operator} "
    return between.join(terms) if len(terms) <= _GROUP else nested(terms, lambda g: f"({between.join(g)})")


def first_filled(values: Sequence[str]) -> str:
    return nested(values, lambda group: f"COALESCE({', '.join(group)})")


def _in_one_cycle(days: str) -> str:
    """The same day of a year that every database knows. One that is millions of years away is missing."""
    return f"CASE WHEN ABS({days}) < 2e9 THEN {days} - {_CYCLE_DAYS} * FLOOR({days} / {_CYCLE_DAYS}) END"


@lru_cache(maxsize=1_024)
def _quoted(text: str, dialect: str) -> str:
    """sqlglot starts afresh for each, and the same few words recur for every column."""
    return exp.Literal.string(text).sql(dialect)


def nested(terms: Sequence[str], combine: Callable[[Sequence[str]], str]) -> str:
    while len(terms) > 1:
        groups = (terms[start : start + _GROUP] for start in range(0, len(terms), _GROUP))
        terms = [combine(group) if len(group) > 1 else group[0] for group in groups]
    return terms[0]
