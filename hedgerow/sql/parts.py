"""Keeps an expression's SQL short and shallow, by computing its parts as columns of earlier steps.

SQLite's parser overflows at about fifteen levels, and a template that repeats its argument would otherwise
double the text at each level.
"""

import re
from collections.abc import Iterable
from itertools import accumulate

_ALIAS = re.compile(r"\bpart\d+\b")
_QUOTED = re.compile(r"'[^']*'")
_NESTING = re.compile(r"\(|\)|\bCASE\b|\bEND\b")
_PLAIN = re.compile(r"\(*(-?[\w.+-]+|'[^']*'(::\w+)?)\)*")
_MOST_LEVELS, _MOST_CHARACTERS = 4, 300


class Parts:
    """Every part is computed for every row, whatever CASE stands round it, so none may raise an error."""

    def __init__(self) -> None:
        self.steps: list[dict[str, str]] = []
        """SQL by alias. Each step reads only those before it."""
        self._aliases: dict[str, str] = {}
        self._step_of: dict[str, int] = {}

    def named(self, sql: str) -> str:
        """The alias of a column that holds it, unless it is already a name or a constant."""
        if _PLAIN.fullmatch(sql):
            return sql
        if sql not in self._aliases:
            step = max((self._step_of.get(alias, -1) for alias in mentioned([sql])), default=-1) + 1
            alias = self._aliases[sql] = f"part{len(self._aliases) + 1}"
            self._step_of[alias] = step
            self.steps += [{} for _ in range(step + 1 - len(self.steps))]
            self.steps[step][alias] = sql
        return self._aliases[sql]

    def kept_small(self, sql: str) -> str:
        marks = _NESTING.findall(_QUOTED.sub("", sql))
        levels = max(accumulate(1 if mark in ("(", "CASE") else -1 for mark in marks), default=0)
        return self.named(sql) if levels > _MOST_LEVELS or len(sql) > _MOST_CHARACTERS else sql


def mentioned(sqls: Iterable[str]) -> set[str]:
    return {alias for sql in sqls for alias in _ALIAS.findall(sql)}
