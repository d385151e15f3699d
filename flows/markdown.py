"""Markdown for the Prefect UI, which renders raw HTML, so that users' text must be escaped."""

import base64
import re
from collections.abc import Iterable, Sequence

from hedgerow.report.blocks import Chart
from hedgerow.report.picture import as_svg


def as_text(value: object) -> str:
    """Markdown that shows the value as it is written.

    >>> as_text("<b>a|b</b>")
    '&#60;b&#62;a&#124;b&#60;/b&#62;'
    """
    return re.sub(
        r"[^\w ,.;'\"/%=+-]|_|(?<=www)\.", lambda found: f"&#{ord(found[0])};", " ".join(str(value).split())
    )


def markdown_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [header, ["---"] * len(header), *([as_text(cell) for cell in row] for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def markdown_chart(chart: Chart) -> str:
    picture = base64.b64encode(as_svg(chart).encode()).decode()
    return f"![{as_text(chart.title)}](data:image/svg+xml;base64,{picture})\n\n{as_text(chart.caption)}"
