"""The cut-off: what others would do on the validation rows, and what this one costs on the test rows."""

from collections.abc import Iterator

from hedgerow.report.blocks import Bars, Table
from hedgerow.report.evidence import Evidence
from hedgerow.report.phrases import interval
from hedgerow.report.plots import bars
from hedgerow.schemas.evaluation import Cost
from hedgerow.schemas.spec import Costs, DecisionSpec
from hedgerow.text import percent, sentences, spell_number


def cutoff_table(evidence: Evidence) -> Iterator[Table]:
    lines, decision, used = evidence.diagnosis.cutoffs, evidence.spec.decision, evidence.fit.cutoff
    if not lines:
        return
    costs = decision.costs or Costs()
    yield Table(
        title="The cut-off, on validation rows",
        header=["Cut-off", "Flagged", "Outcome rate among the rest", "Recall", "Precision", "Average cost"],
        align="rrrrrr",
        rows=[
            [
                f"{line.cutoff:.6g}",
                percent(line.flagged),
                _share(line.missed, line.cleared),
                _share(line.found, line.missed),
                _share(line.found, line.false_alarms),
                spell_number(line.cost(costs)),
            ]
            for line in lines
        ],
        marked=[at for at, line in enumerate(lines) if line.cutoff == used],
        shown=len(lines),
        caption=sentences(
            f"A row is flagged above the cut-off. The marked one is in use, {_origin(decision)}.",
            _prices(decision.costs),
            "To move it, set decision.cutoff or decision.flag_share.",
        ),
    )


def cost_bars(cost: Cost | None, costs: Costs | None) -> Iterator[Bars]:
    if cost is None or (own := cost.model.value) is None:
        return
    simple, rule = min((cost.flag_all, "flagging every row"), (cost.flag_none, "flagging none"))
    verdict = f"That is {percent(1 - own / simple)} less than" if own < simple else "That is no less than"
    is_unsure = own < simple and cost.model.high is not None and cost.model.high >= simple
    entries = [("This model", own), ("Flag every row", cost.flag_all), ("Flag none", cost.flag_none)]
    yield bars(
        "Average cost of a row",
        [
            (name, value, spell_number(value), "muted" if at else 0)
            for at, (name, value) in enumerate(entries)
        ],
        sentences(
            _prices(costs),
            f"The model's average cost is {spell_number(own)}"
            + (f" (95% interval {interval(cost.model)})." if cost.model.low is not None else "."),
            f"{verdict} {rule}{', though the interval reaches that far' * is_unsure}.",
        ),
    ).model_copy(update={"wide": True})


def _share(part: float, rest: float) -> str:
    return percent(part / (part + rest)) if part + rest else "-"


def _origin(decision: DecisionSpec) -> str:
    if decision.flag_share is not None:
        return f"to flag about {percent(decision.flag_share)} of rows"
    if decision.cutoff is not None:
        return "as decision.cutoff says"
    return "from decision.costs" if decision.costs else "by default"


def _prices(costs: Costs | None) -> str:
    if costs is None:
        return "Without decision.costs, each error costs 1."
    return f"A miss costs {costs.false_negative:g}, and a false alarm {costs.false_positive:g}."
