"""From the snapshots to a split that can be believed: survey, split, audit, cure, and audit again."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import NamedTuple

from hedgerow.audit.cures import (
    beside_own_split,
    cure_of,
    cured_spec,
    is_overruled,
    narrowed,
    refusal_of,
    settled,
    standing,
)
from hedgerow.errors import HedgerowError, InputError
from hedgerow.flows.run import Run
from hedgerow.flows.start import Sources
from hedgerow.flows.workers import workers_of
from hedgerow.review.past import Past
from hedgerow.schemas.contract import Contract
from hedgerow.schemas.findings import DOUBTS, OF_THE_SPLIT, Cured, Finding, spell_lines
from hedgerow.schemas.handles import AllRows, SealedTest
from hedgerow.schemas.problem import Problem
from hedgerow.schemas.spec import AuditSpec
from hedgerow.schemas.split import Precautions, SplitState, TableSummary
from hedgerow.tables.names import find
from hedgerow.tasks.audit import Audited, audit, find_late_columns, read_scoring_rows, survey
from hedgerow.tasks.features import features
from hedgerow.tasks.split import Copies, Parts, Split, find_copies, split
from hedgerow.tasks.step import Aside
from hedgerow.tasks.validate import Start, Validated, validate
from hedgerow.workspace.store import load
from hedgerow.workspace.workspace import Remembered

_MOST_ROUNDS = 8
_ONCE_SPLIT = 1.5
"""How many times the survey's gap it takes to overturn a split that is remembered or declared."""


class Proposal(NamedTuple):
    """A split that is not yet the remembered one."""

    validated: Validated
    copies: Copies
    split: Split
    parts: Parts
    """With their features, as is `test`."""
    test: SealedTest
    findings: tuple[Finding, ...]


class Curing:
    """Leaves `run.spec` cured. A doubt that it cannot cure stays among the run's warnings, and refuses it."""

    def __init__(self, run: Run, past: Past, sources: Sources, start: Start) -> None:
        self._run, self._past, self._sources, self._start = run, past, sources, start
        audit_spec = run.declared.audit
        self._settled = AuditSpec(allow_leaks=audit_spec.allow_leaks, accept=audit_spec.accept)
        self._taken = start.state.precautions if start.state else Precautions()
        self._typed: tuple[Validated, Copies] | None = None
        self._refuse_undoing()
        if start.state:
            # A made column may have been mended or dropped since. If it still leaks, it is found again.
            contract, derive = start.state.contract, run.declared.data.derive
            same = (name for name, made in contract.derived.items() if derive.get(name) == made.sql)
            lasting = {*contract.of_source.columns, *same}
            self._follow(standing((narrowed(one, lasting) for one in self._taken.cures), run.declared))

    def settle(self, check: Callable[[Proposal], object]) -> tuple[Proposal, Audited]:
        """`check` is given each proposal before its audit."""
        try:
            return self._settle(check)
        except InputError as error:
            cure = next((one for one in self._taken.cures if one.kind in OF_THE_SPLIT), None)
            if cure is None or self._start.state:
                raise
            raise InputError(
                f"{error} hedgerow itself had set {spell_lines(cure.spec)}: {cure.message} To go without "
                f'that, say why in audit.accept: {{{cure.kind}: "your reason"}}.'
            ) from error

    def _settle(self, check: Callable[[Proposal], object]) -> tuple[Proposal, Audited]:
        run, is_first = self._run, self._start.state is None
        if is_first:
            self._survey()
        placed, news = self._start, list[Finding]()
        for turn in range(_MOST_ROUNDS + 1):
            proposal = self._propose(placed)
            if placed is self._start:
                news = list(proposal.split.news)
            check(proposal)
            late = self._late_columns(proposal) if placed is self._start else []
            audited = None if late else self._audit(proposal)
            doubts = [one for one in (audited.findings if audited else ()) if _is_open(one)]
            cures = late or [cure_of(one) for one in doubts if self._can_cure(one, proposal)]
            if audited and (not cures or turn == _MOST_ROUNDS):
                break
            if cures[0].kind == "target_leak":
                # These rows' labels have chosen a column, so none of them may become a test row.
                state = load(proposal.split.state, SplitState)
                placed = Start(generation=state.generation, state=state, memory=proposal.split.memory)
                self._follow([*self._taken.cures, *cures])
            else:
                # The audit has served as the survey. What was learned on the last split goes with it.
                placed = self._start
                others = [
                    one for one in self._taken.cures if one.kind != "target_leak" or one.is_from_outside
                ]
                self._follow([*others, cures[0]])
        assert audited
        surveyed = self._taken.findings if self._is_as_surveyed(proposal) else ()
        run.add_findings([*proposal.findings, *news, *map(self._told, (*surveyed, *audited.findings))])
        run.note(unchecked=audited.unchecked)
        return proposal, audited

    def commit(self, proposal: Proposal) -> None:
        """Before the search, since from then on a choice rests on which rows were fitted."""
        run, sources, (validated, copies, divided, *_) = self._run, self._sources, proposal
        run.note(split=divided.facts)
        run.workspace.commit(lambda _: run.change(split=Remembered(divided.state, divided.memory)))
        # The same table gives the same parts from the new split, and no news: the next run need not check.
        state, spec, remember = load(divided.state, SplitState), run.spec.table, run.workspace.store.remember
        start = Start(generation=state.generation, state=state, memory=divided.memory)
        remember(
            validate.key(sources.snapshot, sources.related, spec, start, sources.relied_on),
            validated.model_copy(update={"news": ()}),
        )
        remember(find_copies.key(validated.table, spec.split.copies, start), copies)
        remember(
            split.key(validated.table, copies, spec, start, Aside(run.id), self._taken),
            divided.model_copy(update={"news": ()}),
        )

    def _refuse_undoing(self) -> None:
        undone = (
            one for one in self._taken.cures if one.kind in self._settled.accept and "split" in one.spec
        )
        if (cure := next(undone, None)) and standing([cure], self._run.declared, accepted=()):
            raise InputError(
                f"audit.accept undoes the cure for {cure.kind}, and the remembered split was made with that "
                "cure. Run with --resplit to start a new generation of the split."
            )

    def _follow(self, cures: Iterable[Cured]) -> None:
        run, self._taken = self._run, self._taken.model_copy(update={"cures": tuple(cures)})
        spec = cured_spec(run.declared, self._taken.cures)
        if spec != run.spec:
            run.spec, self._typed = spec, None
        run.note(cures=self._taken.cures)

    def _type(self) -> tuple[Validated, Copies]:
        if self._typed is None:
            run, sources, start, spec = self._run, self._sources, self._start, self._run.spec.table
            validated = run.do(validate, sources.snapshot, sources.related, spec, start, sources.relied_on)
            run.note(rows=validated.counts)
            self._typed = validated, run.do(find_copies, validated.table, spec.split.copies, start)
        return self._typed

    def _survey(self) -> None:
        run = self._run
        validated = self._type()[0]
        contract = load(validated.table.summary, TableSummary).contract
        # A column that the spec speaks of, or computes from, is read as the user has it.
        free = contract.of_source.columns.keys() - {
            *contract.needs(contract.derived),
            *(find(name, contract.columns) for name in run.declared.data.columns),
        }
        codes = [
            one
            for one in validated.findings
            if one.kind == "placeholder" and one.cure and free & {*one.columns}
        ]
        if "placeholder" not in self._settled.accept:
            self._follow([*self._taken.cures, *map(cure_of, codes)])
        if run.declared.split.is_declared:
            return
        validated, copies = self._type()
        found = run.do(survey, validated.table, copies, run.spec.table, self._settled)
        curable = [one for one in found.findings if self._can_cure(settled(one, self._settled.accept))]
        self._follow([*self._taken.cures, *map(cure_of, curable)])
        self._taken = Precautions(
            cures=self._taken.cures,
            surveyed=self._type()[0].labelled,
            findings=tuple(one for one in found.findings if one not in curable),
            unchecked=found.unchecked,
        )

    def _propose(self, placed: Start) -> Proposal:
        run, spec, (validated, copies) = self._run, self._run.spec.table, self._type()
        divided = run.do(split, validated.table, copies, spec, placed, Aside(run.id), self._taken)
        run.note(rows=divided.counts)
        is_told = any(one.kind == "near_copies" for one in self._taken.cures)
        found = (
            *validated.findings,
            *validated.news,
            *(() if is_told else copies.findings),
            *divided.findings,
        )
        if not (validated.related or spec.data.derive):
            return Proposal(validated, copies, divided, divided.parts, divided.test, found)
        made = run.do(
            features,
            validated.table.rows,
            validated.related,
            divided.parts,
            divided.test,
            spec.data,
            workers_of(run),
        )
        return Proposal(validated, copies, divided, made.parts, made.test, (*found, *made.findings))

    def _is_as_surveyed(self, proposal: Proposal) -> bool:
        return self._taken.surveyed == proposal.validated.labelled

    def _audit(self, proposal: Proposal) -> Audited:
        """The survey's verdict on the split stands until other rows have labels."""
        weighed = self._taken.unchecked if self._is_as_surveyed(proposal) else None
        problem, context = load(proposal.parts.problem, Problem), proposal.split.context
        train, seed = proposal.parts.train, self._run.spec.seed
        return self._run.do(audit, train, problem, context, self._settled, seed, weighed, _ONCE_SPLIT)

    def _late_columns(self, proposal: Proposal) -> list[Cured]:
        run, sources, rows = self._run, self._sources, proposal.validated.table.rows
        if sources.late is not None:
            return list(standing(sources.late, run.spec))
        carried: tuple[Cured, ...] = ()
        if self._start.state is None and sources.carried:
            inputs = load(proposal.parts.contract, Contract).inputs
            carried = standing((narrowed(one, inputs) for one in sources.carried), run.spec)
        before = scoring = None
        if (latest := self._past.latest) and latest.facts.digests["snapshot"] != sources.snapshot.digest:
            with suppress(HedgerowError):  # The review tells of a damaged run.
                before = AllRows.of(latest.file("rows"))
        if source := run.spec.audit.scoring_rows:
            scoring = run.do(read_scoring_rows, source, proposal.parts.contract, Aside(run.folder)).rows
        if "target_leak" in self._settled.accept or not (before or scoring):
            return list(carried)
        found = run.do(find_late_columns, proposal.parts, scoring, rows, before, run.spec.seed).findings
        return [*carried, *standing(map(cure_of, found), cured_spec(run.spec, carried))]

    def _can_cure(self, doubt: Finding, proposal: Proposal | None = None) -> bool:
        if not (_is_open(doubt) and doubt.cure) or is_overruled(doubt.cure, self._run.declared):
            return False
        if doubt.kind == "target_leak":
            assert proposal
            return bool(load(proposal.parts.contract, Contract).inputs.keys() - set(doubt.columns))
        # The rest would move rows, which a remembered split forbids.
        is_new = cured_spec(self._run.spec, [cure_of(doubt)]) != self._run.spec
        return self._start.state is None and is_new

    def _told(self, finding: Finding) -> Finding:
        run, finding = self._run, settled(finding, self._settled.accept)
        if not _is_open(finding):
            return finding
        if finding.kind == "time_matters" and run.declared.split.is_declared:
            return beside_own_split(finding)
        is_chosen = run.spec.split.group and not run.declared.split.group
        if is_chosen and finding.kind in ("hidden_groups", "time_matters"):
            # The survey would choose these groups again, so there is no better split to ask for.
            return finding.model_copy(update={"severity": "info", "cure": {}})
        return refusal_of(finding, run.declared)


def _is_open(finding: Finding) -> bool:
    return finding.kind in DOUBTS and finding.severity == "warning"
