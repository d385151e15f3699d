"""How the model follows time, and how it fared period by period."""

from hedgerow.report.blocks import Block, Section, Table
from hedgerow.report.evidence import Evidence
from hedgerow.report.phrases import axis_label
from hedgerow.report.plots import Scale, chart, series
from hedgerow.schemas.following import Backtest, Following
from hedgerow.summaries import spell_backtest
from hedgerow.text import counted, percent, sentences, spell_number


def time_section(evidence: Evidence) -> Section:
    """Empty, and so left out, unless the split is by time."""
    backtest = evidence.backtest
    lead = sentences(_choice(evidence), _last_fit(evidence))
    return Section(title="Through time", lead=lead, blocks=_backtest_blocks(backtest) if backtest else [])


def _choice(evidence: Evidence) -> str:
    chosen = evidence.following
    if chosen is None or not chosen.folds:
        return ""
    folds = counted(chosen.folds, "forward fold")
    if chosen.following == Following():
        return f"On {folds}, a quick model gained nothing from following time, so this one does not."
    if chosen.gain <= 0:
        return f"On {folds}, the target's level moved, so the model follows it."
    return f"On {folds}, following time saved {percent(chosen.gain)} of a quick model's loss."


def _last_fit(evidence: Evidence) -> str:
    if (last := evidence.last_fit) is None:
        return ""
    is_moved = last.cutoff is not None and last.cutoff != evidence.fit.cutoff
    return sentences(
        f"After the test, the winner's settings were fitted again on all {last.rows:,} usable rows. That is "
        "the model in use, and the one shown in this report. Every score here is from models that had not "
        "seen the rows.",
        f"Its cut-off is {last.cutoff:.3g}, which flags the same share of the latest rows."
        if is_moved
        else "",
    )


def _backtest_blocks(backtest: Backtest) -> list[Block]:
    periods = backtest.periods
    retrained = [(at, one.retrained) for at, one in enumerate(periods) if one.retrained is not None]
    frozen = [(at, one.frozen) for at, one in enumerate(periods) if one.frozen is not None]
    table = Table(
        title="The backtest, period by period",
        header=["Period", "Rows", "Retrained through", "Retrained", "Left as it was"],
        align="lrlrr",
        rows=[
            [
                one.period,
                f"{one.rows:,}",
                one.fitted_through,
                spell_number(one.retrained),
                spell_number(one.frozen),
            ]
            for one in periods
        ],
    )
    if len(retrained) < 2:
        return [table.model_copy(update={"caption": spell_backtest(backtest)})]
    drawn = chart(
        "Retrained each period, or left as it was",
        Scale.named("Period, by its start", [one.period.partition(" to ")[0] for one in periods], most=3),
        Scale.over(axis_label(backtest.metric), (value for _, value in retrained + frozen)),
        [
            series("Retrained before each period", retrained, "joined"),
            series("The tested model", frozen, "joined", 2),
        ],
        spell_backtest(backtest),
    )
    return [drawn.model_copy(update={"wide": True}), table]
