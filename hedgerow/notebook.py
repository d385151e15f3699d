"""How results show in a notebook: a title and labelled lines, in which users' text stays text."""

from collections.abc import Iterable
from html import escape
from typing import Any

_CELL = "text-align: left; vertical-align: top; white-space: pre-wrap"


class Shown:
    """It must come before pydantic among a class's bases, or IPython finds pydantic's repr first."""

    def _shown(self) -> tuple[str, Iterable[tuple[str, str]]]:
        raise NotImplementedError

    def _repr_html_(self) -> str:
        title, lines = self._shown()
        rows = "".join(
            f'<tr><th style="{_CELL}">{escape(label)}</th><td style="{_CELL}">{escape(text)}</td></tr>'
            for label, text in lines
        )
        # The classes keep two dollar signs from being typeset as a formula.
        return (
            f'<div class="tex2jax_ignore mathjax_ignore"><strong>{escape(title)}</strong>'
            f'<table style="margin-left: 0; table-layout: auto">{rows}</table></div>'
        )

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        title, lines = self._shown()
        printer.text("\n".join([title, *(f"{label:<11} {text}" for label, text in lines)]))
