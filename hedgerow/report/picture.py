"""A line chart as a PNG, for places that take no SVG, such as the Prefect UI."""

from pathlib import Path

from hedgerow.report.blocks import Chart

_COLOURS = {0: "#1d6b52", 2: "#5b8fc7", 9: "#27406b", "muted": "#8b948f"}
_STYLES = {"joined": "o-", "dashed": "--", "ring": "o"}


def save_png(chart: Chart, path: Path) -> None:
    from matplotlib import style
    from matplotlib.figure import Figure

    with style.context("default"):  # Whatever the user's matplotlibrc says.
        figure = Figure(figsize=(6.4, 3.4), dpi=100)
        axes = figure.add_axes((0.12, 0.14, 0.86, 0.71), xlim=(0, 100), ylim=(-2, 102))
        axes.set(xlabel=chart.x.label, ylabel=chart.y.label)
        axes.set_xticks(*zip(*chart.x.ticks, strict=True))
        axes.set_yticks(*zip(*chart.y.ticks, strict=True))
        axes.spines[["top", "right"]].set_visible(False)
        for zone in chart.zones:
            axes.axvspan(zone.start, zone.end, color="#f1f2ef")
            axes.text((zone.start + zone.end) / 2, 104, zone.label, ha="center", color="#5c6661", size=9)
        for line in chart.series:
            x, y = zip(*line.points, strict=True)
            size = 9 if line.style == "ring" else 4
            axes.plot(x, y, _STYLES[line.style], color=_COLOURS[line.tone], label=line.name, markersize=size)
        figure.legend(loc="upper center", ncols=3, frameon=False, fontsize=9)
        figure.savefig(path, metadata={"Software": None})
