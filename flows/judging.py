"""The flow's part in judging a run: against its champion, and then once on the test rows."""

import hashlib
import json
from contextlib import suppress
from itertools import chain

from hedgerow.audit.cures import cured_spec
from hedgerow.errors import HedgerowError
from hedgerow.evaluation.promises import broken_promises
from hedgerow.flows.run import Run
from hedgerow.flows.workers import workers_of
from hedgerow.review.past import Past
from hedgerow.review.policy import (
    Unmatched,
    below_constant,
    objections,
    reused_test_rows,
    rival_of,
    stale_feed,
    too_many_specs,
    unreadable,
)
from hedgerow.schemas.contract import Contract
from hedgerow.schemas.evaluation import Assessment
from hedgerow.schemas.handles import AllRows, Artifact, SealedTest, piece_names
from hedgerow.schemas.run import TestFacts
from hedgerow.schemas.spec import Spec
from hedgerow.schemas.spec_keys import modelling_digest
from hedgerow.tasks.evaluate import Predicted, evaluate
from hedgerow.tasks.features import champion_features, unchosen_features
from hedgerow.tasks.fit import Fitted
from hedgerow.tasks.naive import naive_forecast
from hedgerow.tasks.review import Delivered, check_feed, level_with, review
from hedgerow.tasks.split import Parts
from hedgerow.tasks.study import StudyPlan
from hedgerow.tasks.validate import Validated
from hedgerow.workspace.ledger import Attempt, Ledger
from hedgerow.workspace.neighbours import scored_next_door
from hedgerow.workspace.store import load
from hedgerow.workspace.workspace import Change


def check_arrivals(run: Run, past: Past, validated: Validated, parts: Parts) -> Artifact | None:
    """Checks the feed, and gives the features that only the champion reads."""
    rows, unchosen, theirs = validated.table.rows, None, None
    if (champion := past.champion) is None:
        return None
    with suppress(HedgerowError):  # The review tells of a champion that cannot be read.
        if validated.related:
            before, now = (load(file, Contract) for file in (champion.file("contract"), parts.contract))
            unchosen = unchosen_features(before, now, run.spec.data)
        had = {name: piece_names(f"{name}.events", champion.facts.digests) for name in validated.related}
        files = [rows, *chain(*validated.related.values())]
        if [champion.facts.digests.get(name) for name in ("rows", *chain(*had.values()))] != [
            file.digest for file in files
        ]:
            delivered = Delivered(
                rows=AllRows.of(champion.file("rows")),
                events={
                    name: tuple(AllRows.of(champion.file(piece)) for piece in pieces)
                    for name, pieces in had.items()
                    if pieces
                },
                assignments=champion.file("assignments"),
            )
            theirs = delivered, champion.file("model")
    if theirs:
        ours = Delivered(rows=rows, events=validated.related, assignments=parts.assignments)
        run.add_findings(run.do(check_feed, ours, parts.contract, *theirs).findings)
    if not unchosen:
        return None
    return run.do(champion_features, rows, validated.related, parts, unchosen, workers_of(run)).features


def review_model(
    run: Run, past: Past, parts: Parts, plan: StudyPlan, fitted: Fitted, lent: Artifact | None
) -> list[str]:
    """Gives the reasons to reject the run."""
    spec = run.spec
    ours = {"model": fitted.model, "held_out": fitted.held_out, "assignments": parts.assignments}
    ours |= {"train": parts.train, "validation": parts.validation}
    run.add_findings(stale_feed(parts.assignments, past.latest, spec.serve))
    rival, reviewed = rival_of(run.facts, spec, past), None
    if rival and not isinstance(rival, Unmatched):
        extra = {"for_champion": lent} if lent else {}
        try:
            if plan.problem.time:
                extra["held_out"] = run.do(level_with, plan, fitted.search, ours, rival).held_out
            reviewed = run.do(review, ours | extra, rival, spec.seed)
        except HedgerowError as error:
            rival = unreadable(rival.run, rival.metric, str(error))
    reviewed = reviewed or run.do(review, ours, None, spec.seed)
    unmatched = rival if isinstance(rival, Unmatched) else Unmatched(reviewed.changes)
    run.note(changes=unmatched.changes)
    run.add_findings([*unmatched.findings, *reviewed.findings])
    return objections(run.facts, spec.review.gates, past)


def take_look(
    run: Run, fitted: Fitted, test: SealedTest, parts: Parts, table: AllRows
) -> tuple[list[str], Predicted | None]:
    """Commits the look, and only then opens the test rows. Gives the reason if it may not, or the scores."""
    spec, workspace, model = run.spec, run.workspace, fitted.facts.digest
    contract, resolved = load(parts.contract, Contract), run.facts.resolved
    assert resolved
    attempt = _attempt_before_cures(run, contract) or Attempt(
        modelling_digest(spec), _inputs_digest(contract)
    )

    def new_look(ledger: Ledger) -> Change:
        return run.change(look=(ledger.next_look(test, model, attempt, run.id), test.key_list))

    if workspace.ledger.find_look(test, model) is None:
        scored = workspace.ledger.specs_scored_on(test, attempt)
        if attempt not in scored and (reasons := too_many_specs(len(scored), spec.evaluate.max_specs)):
            run.list_step("evaluate", "skipped")
            return reasons, None
        workspace.commit(new_look)
    ledger = workspace.ledger
    rows, look = ledger.unseal(test, model), ledger.find_look(test, model)
    assert look
    for_rules = table if spec.decision.rules else None
    evaluated = run.do(
        evaluate,
        fitted.model,
        fitted.held_out,
        rows,
        parts,
        resolved.metric,
        spec.decision.costs,
        spec.seed,
        for_rules,
    )
    assessment, specs = load(evaluated.assessment, Assessment), len(ledger.specs_scored_on(test, attempt))
    run.note(
        test=TestFacts(
            look=look.number,
            specs=specs,
            looks=len(ledger.looks_at(test)),
            coverage=assessment.coverage.overall.share.value if assessment.coverage else None,
            metrics=assessment.metrics,
        )
    )
    run.add_findings(scored_next_door(workspace, test, contract))
    run.add_findings(broken_promises(assessment, run.facts.findings, spec))
    run.add_findings([*below_constant(resolved.metric, evaluated.figure), *reused_test_rows(specs)])
    return [], Predicted(part="test", tables=(rows,), predictions=evaluated.predictions)


def set_against_naive(run: Run, fitted: Fitted, on_test: Predicted, table: AllRows, parts: Parts) -> None:
    """A declared benchmark keeps its place in the record."""
    test, resolved = run.facts.test, run.facts.resolved
    assert test and resolved
    rows, scores = AllRows.of(on_test.tables[0]), AllRows.of(on_test.predictions)
    found = run.do(naive_forecast, fitted.model, rows, scores, table, parts, resolved.metric, run.spec.seed)
    facts = {"naive": found.benchmark, "benchmark": test.benchmark or found.benchmark}
    run.note(test=test.model_copy(update=facts))


def _attempt_before_cures(run: Run, contract: Contract) -> Attempt | None:
    """The last look's, if only cures have since changed the spec, or been written into it."""
    workspace = run.workspace
    if not workspace.ledger.looks:
        return None
    look = workspace.ledger.looks[-1]
    with suppress(HedgerowError):  # It may have been pruned.
        before = workspace.record(look.run)
        if not (before.cures or run.facts.cures):
            return None
        theirs, columns = load(workspace.artifact(before, "spec"), Spec), contract.of_source.columns.keys()
        pairs = [(cured_spec(theirs, before.cures), run.spec)]
        if theirs.audit == run.declared.audit:
            pairs.append((theirs, run.declared))
        is_same = any(modelling_digest(one) == modelling_digest(other) for one, other in pairs)
        if (
            is_same
            and load(workspace.artifact(before, "contract"), Contract).of_source.columns.keys() == columns
        ):
            return Attempt(look.spec, look.inputs or _inputs_digest(contract))
    return None


def _inputs_digest(contract: Contract) -> str:
    """Of the columns that the sources offer. Those made from them follow from the spec and the rows."""
    own = sorted(contract.inputs.keys() - set(contract.made))
    related = {name: sorted(one.columns.keys() - set(one.ignored)) for name, one in contract.related.items()}
    return hashlib.sha256(json.dumps([own, related], sort_keys=True).encode()).hexdigest()
