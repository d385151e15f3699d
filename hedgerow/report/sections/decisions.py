"""The model against today's score, what the policy rules catch, and how stable the inputs are."""

from collections.abc import Iterator

from hedgerow.learners.metrics import METRICS
from hedgerow.learners.tallies import decisions as of_decisions
from hedgerow.report.blocks import Block, Section, Table
from hedgerow.report.evidence import Evidence
from hedgerow.report.phrases import direction, interval
from hedgerow.review.drift import LARGE_PSI
from hedgerow.schemas.decisions import Comparison, Decisions, Group, Policy, Swaps
from hedgerow.schemas.evaluation import Figure
from hedgerow.schemas.review import ColumnDrift
from hedgerow.schemas.run import Resolved
from hedgerow.summaries import spell_benchmark
from hedgerow.text import counted, quoted_list, sentences, spell_number

_SMALL_PSI = 0.1
_MOST_COLUMNS = 200
_READINGS = {
    "rising": 'On the fitted rows, higher values go with "{}".',
    "falling": 'On the fitted rows, lower values go with "{}".',
    "names rising": 'On the fitted rows, grades later in the alphabet go with "{}".',
    "names falling": 'On the fitted rows, grades earlier in the alphabet go with "{}".',
    "rates": 'Its values are ordered by their rate of "{}" on the fitted rows.',
    "forecast": "The forecast is taken as it stands.",
}


class _Words:
    """It speaks of approval only where the spec says which class a person would want."""

    def __init__(self, resolved: Resolved) -> None:
        self.wanted = resolved.favourable or resolved.classes[0]
        self.unwanted = next(name for name in resolved.classes if name != self.wanted)
        self.passed, self.failed = "approved", "declined"
        self.key = f'Approved means predicted "{self.wanted}".'
        if resolved.favourable is None:
            self.passed, self.failed = f'predicted "{self.wanted}"', f'predicted "{self.unwanted}"'
            self.key = "Set decision.favourable to read them as newly approved and newly declined."
        self.rate = f'Rate of "{self.unwanted}"'


def decisions_section(evidence: Evidence, resolved: Resolved) -> Section:
    found = evidence.decisions
    assert found
    blocks: list[Block] = []
    if comparison := found.comparison:
        blocks.append(_against(comparison, found, resolved))
        if comparison.swaps:
            blocks.append(_swap_sets(comparison.swaps, comparison.benchmark.name, _Words(resolved), found))
    if found.policy:
        blocks.append(_rules(found.policy, _Words(resolved)))
    rows = counted(found.rows, "test row")
    if found.part == "validation":
        rows = f"{evidence.held_out_rows}. They chose the winner, and so flatter it"
    lead = sentences(
        f"The figures are from the {rows}.",
        "They are the tested model's, from before the last fit." if evidence.last_fit else "",
        f'Shares and rates are weighted by "{weight}".' if (weight := evidence.contract.weight) else "",
    )
    return Section(title="Decisions", lead=lead, blocks=blocks)


def _against(comparison: Comparison, found: Decisions, resolved: Resolved) -> Table:
    benchmark, metric = comparison.benchmark, METRICS[found.metric]
    gain = Figure(value=benchmark.difference, low=benchmark.low, high=benchmark.high)
    needs_chances = resolved.classes and (metric.best == 0 or metric.tally is of_decisions)
    return Table(
        title=f"Against {benchmark.name}",
        header=["", f"{metric.label}, {direction(found.metric)}", "95% interval"],
        align="lrr",
        wide=False,
        rows=[
            ["This model", spell_number(comparison.model), ""],
            [benchmark.name, spell_number(benchmark.value), ""],
            ["In the model's favour", spell_number(gain.value), interval(gain)],
        ],
        marked=[2],
        caption=sentences(
            spell_benchmark(benchmark),
            comparison.reason,
            f"Both are scored on the {counted(comparison.rows, 'row')} that it has a value for."
            if 0 < comparison.rows < found.rows
            else "",
            _READINGS[comparison.reading].format(resolved.positive) if comparison.reading else "",
            "Those rows also turned it into a probability." if needs_chances and comparison.reading else "",
        ),
    )


def _cells(group: Group) -> list[str]:
    rate = group.rate
    ends = "" if rate.low is None else f"\n{100 * rate.low:.1f} to {rate.high:.1%}"
    return [f"{group.rows:,}", f"{group.share:.1%}", "-" if rate.value is None else f"{rate.value:.1%}{ends}"]


def _rate(group: Group) -> str:
    return "too few to tell" if group.rate.value is None else f"{group.rate.value:.1%}"


def _swap_sets(swaps: Swaps, name: str, words: _Words, found: Decisions) -> Table:
    sets = {
        f"Newly {words.passed}": swaps.newly_passed,
        f"Newly {words.failed}": swaps.newly_failed,
        f"{words.passed[0].upper()}{words.passed[1:]} by both": swaps.both,
        f"{words.failed[0].upper()}{words.failed[1:]} by both": swaps.neither,
    }
    ours, theirs = swaps.under_model, swaps.under_benchmark
    outcome = (
        f'The rate of "{words.unwanted}" among those is {_rate(ours)} under the model, and {_rate(theirs)} '
        f'under "{name}".'
    )
    if not (swaps.newly_passed.rows or swaps.newly_failed.rows):
        outcome = "No row changes sides at this cut-off. To try another, set decision.flag_share."
    return Table(
        title="Swap sets",
        header=["", "Rows", "Share", words.rate],
        align="lrrf",
        wide=False,
        rows=[[label, *_cells(group)] for label, group in sets.items()],
        marked=[0, 1],
        caption=sentences(
            f'Under the model, {ours.share:.1%} of rows are {words.passed}, and "{name}" is cut to match.',
            outcome,
            "The rules decide under both." if found.policy else "",
            "Rows that tie at its cut-off were drawn by lot." if swaps.has_ties else "",
            words.key,
        ),
    )


def _rules(policy: Policy, words: _Words) -> Table:
    rows = [
        [rule.reason, *_cells(rule), agrees, f'{rule.when}, so "{rule.then}"']
        for rule in policy.rules
        for agrees in ["-" if rule.model_agrees is None else f"{rule.model_agrees:.1%}"]
    ]
    rows += [
        [f"No rule, and {words.failed} by the model", *_cells(policy.failed_by_model), "", ""],
        [f"No rule, and {words.passed} by the model", *_cells(policy.passed_by_model), "", ""],
    ]
    alone, together = policy.passed_by_rules_alone, policy.passed
    return Table(
        title="The policy rules, and what the model adds",
        header=["Decided by", "Rows", "Share", words.rate, "Model agrees", "Rule"],
        align="lrrfrl",
        rows=rows,
        shown=len(rows),
        caption=sentences(
            f"With the rules alone, {alone.share:.1%} of the rows would be {words.passed}, at a rate of "
            f'"{words.unwanted}" of {_rate(alone)}. With the model too, {together.share:.1%} are, at '
            f"{_rate(together)}.",
            "A row counts under the first rule that fits it. The model agrees where its score alone would "
            "decide the same.",
        ),
    )


def stability_table(evidence: Evidence) -> Iterator[Table]:
    if (found := evidence.stability) is None:
        return
    columns = sorted(found.columns, key=lambda one: -(one.psi or 0))
    latest = {
        "dates": f'the latest {found.latest:,}, from "{evidence.contract.moment}" {found.since} on',
        "unlabelled": f"the {found.latest:,} that have no outcome yet",
        "test": f"the {found.latest:,} test rows. The spec names no date, so that says nothing of time: set "
        "data.as_of for that",
    }[found.basis]
    moved = [one.column for one in columns if one.drifted]
    yield Table(
        title="Stability",
        header=["", "PSI", "Shift"],
        align="lrl",
        rows=[
            _shift("The score", found.score),
            *(_shift(one.column, one) for one in columns[:_MOST_COLUMNS]),
        ],
        marked=[0],
        shown=16 if evidence.decisions else 4,
        caption=sentences(
            f"The population stability index sets {counted(found.development, 'fitted row')} against "
            f"{latest}.",
            "It is of the tested model, from before the last fit." if evidence.last_fit else "",
            f"Under {_SMALL_PSI} is small, and from {LARGE_PSI} large.",
            f"The columns with a large shift are {quoted_list(moved)}." if moved else "",
            f"These are the highest {_MOST_COLUMNS} of {len(columns):,}." if columns[_MOST_COLUMNS:] else "",
        ),
    )


def _shift(name: str, drift: ColumnDrift) -> list[str]:
    psi = drift.psi or 0
    size = "small" if psi < _SMALL_PSI else "moderate" if psi < LARGE_PSI else "large, but within chance"
    return [name, f"{psi:.3f}", "large" if drift.drifted else size]
