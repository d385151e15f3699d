"""What a section is made of, as plain data. Places and lengths are percentages of the picture."""

from collections.abc import Mapping
from typing import Annotated, Literal

from pydantic import Field

from hedgerow.schemas.base import Record
from hedgerow.schemas.findings import Finding

Point = tuple[float, float]
Style = Literal["line", "dashed", "joined", "dots", "ring", "columns", "whiskers"]
Tone = int | Literal["muted"]
"""A position in the palette, or grey."""
Tones = Mapping[str, Tone]
"""By class: each has one colour in the whole report."""


class Titled(Record):
    title: str = ""
    caption: str = ""
    """What it shows for this run."""
    wide: bool = False
    starts_row: bool = False
    """Keeps it beside the block that follows."""


class Series(Record):
    name: str
    """For the legend, which leaves out a series with none."""
    points: list[Point]
    """Columns and whiskers take them in pairs: opposite corners, and the two ends."""
    style: Style = "line"
    tone: Tone = 0


class Axis(Record):
    label: str
    ticks: list[tuple[float, str]]


class Zone(Record):
    label: str
    start: float
    end: float


class Chart(Titled):
    kind: Literal["chart"] = "chart"
    x: Axis
    y: Axis
    series: list[Series]
    zones: list[Zone]


class Bar(Record):
    label: str
    text: str
    start: float
    length: float
    tone: Tone


class Bars(Titled):
    kind: Literal["bars"] = "bars"
    bars: list[Bar]
    zero: float


class Stack(Titled):
    """The parts of a whole, side by side."""

    kind: Literal["stack"] = "stack"
    parts: list[Bar]


class Table(Titled):
    kind: Literal["table"] = "table"
    wide: bool = True
    header: list[str]
    rows: list[list[str]]
    align: str
    """For each column: l for text, r for figures, f for figures whose second line is small print."""
    marked: list[int] = Field(default_factory=list)
    marks_faults: bool = False
    """Whether the marked rows are the bad ones, and not the chosen ones."""
    shown: int = 12
    """Further rows are folded away, unless they are marked."""
    headings: dict[int, tuple[str, str]] = Field(default_factory=dict)
    """By row, the title of the rows that start there, and its small print."""
    sparks: list[list[int]] = Field(default_factory=list)
    """For each row, a small histogram in the column that `align` marks s: its bars' heights."""


class Cell(Record):
    text: str
    shade: float = 0
    tone: Tone = 0


class Grid(Titled):
    kind: Literal["grid"] = "grid"
    across: str
    down: str
    header: list[str]
    rows: list[tuple[str, list[Cell]]]


class Check(Record):
    state: Literal["passed", "failed", "noted", "idle"]
    text: str
    result: str


class Checks(Titled):
    kind: Literal["checks"] = "checks"
    checks: list[Check]


class Facts(Titled):
    kind: Literal["facts"] = "facts"
    facts: dict[str, str]


class Code(Titled):
    kind: Literal["code"] = "code"
    text: str
    folded_under: str = ""
    """If given, only these words show until they are clicked."""


class Notes(Titled):
    kind: Literal["notes"] = "notes"
    wide: bool = True
    findings: list[Finding]


class Twig(Record):
    """A node of the drawn tree."""

    condition: str
    rows: str
    shares: list[Bar]
    outcome: str
    working: str = ""
    is_leaf: bool
    split: int | None
    """The number of its working."""
    children: list["Twig"]


class Diagram(Titled):
    kind: Literal["diagram"] = "diagram"
    wide: bool = True
    root: Twig
    legend: list[tuple[str, Tone]]


Block = Annotated[
    Chart | Bars | Stack | Table | Grid | Checks | Facts | Code | Notes | Diagram, Field(discriminator="kind")
]


class Section(Record):
    title: str
    lead: str
    blocks: list[Block]


class Drawn(Record):
    """The sections that follow from the artifacts alone, and so can be cached."""

    sections: dict[str, Section]
    spec: Code
