"""The bands behind a calibration chart, and how often the rows' ranges hold."""

from collections.abc import Iterator, Sequence

from hedgerow.report.blocks import Table
from hedgerow.schemas.evaluation import Band, Coverage, Covered
from hedgerow.text import sentences, spell_number


def band_table(title: str, bands: Sequence[tuple[str, Sequence[Band]]], caption: str) -> Iterator[Table]:
    """`bands` holds those of each class by its label, or those of a number under no label."""
    spell, is_many = _chance if any(label for label, _ in bands) else spell_number, len(bands) > 1
    rows = [
        [
            *[label] * is_many,
            str(number),
            f"{band.rows:,}",
            spell(band.predicted),
            spell(band.actual),
            f"{band.actual / band.predicted:.2f}" if band.predicted > 0 <= band.actual else "-",
        ]
        for label, own in bands
        for number, band in enumerate(own, start=1)
    ]
    if len(rows) > len(bands):
        yield Table(
            title=title,
            header=[*["Class"] * is_many, "Band", "Rows", "Predicted", "Actual", "Actual ÷ predicted"],
            align="l" * is_many + "rrrrr",
            rows=rows,
            wide=False,
            shown=10,
            caption=sentences(
                "Each band holds about a tenth of the rows, or more where they are few or tied.", caption
            ),
        )


def coverage_table(coverage: Coverage | None) -> Iterator[Table]:
    if coverage is None:
        return

    def line(name: str, one: Covered) -> list[str]:
        share = one.share
        ends = "-" if share.low is None else f"{share.low:.1%} to {share.high:.1%}"
        return [
            name,
            f"{one.rows:,}",
            spell_number(one.predicted),
            f"{share.value:.1%}",
            ends,
            spell_number(one.width),
        ]

    overall, count = coverage.overall, len(coverage.bands)
    names = {0: "Lowest predictions", count - 1: "Highest predictions"}
    yield Table(
        title="Coverage of the 90% ranges",
        header=["Band", "Rows", "Mean prediction", "Covered", "95% interval", "Mean width"],
        align="lrrrrr",
        rows=[
            line("All test rows", overall),
            *(line(names.get(at, f"Band {at + 1}"), one) for at, one in enumerate(coverage.bands)),
        ],
        marked=[0],
        caption="`hedgerow predict --interval` gives each row a range, learned from held-out errors. "
        f"The 90% ranges hold {overall.share.value:.1%} of the test rows' outcomes, and are "
        f"{spell_number(overall.width)} wide on average. One width for all rows would need "
        f"{spell_number(coverage.constant_width)} to hold as many. The 90% is promised over all rows, not "
        "within each band.",
    )


def _chance(share: float) -> str:
    return f"{share:.1%}" if not 0 < share < 0.01 else f"{share:.2%}"
