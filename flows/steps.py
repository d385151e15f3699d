"""The order of the steps, which a run and its replay share. Only here is a step given what it may read."""

from functools import partial
from pathlib import Path

from hedgerow.audit.doubts import too_good
from hedgerow.report.evidence import Evidence
from hedgerow.review.past import Past
from hedgerow.review.resolve import resolve
from hedgerow.schemas.audit import AuditSummary
from hedgerow.schemas.handles import AllRows, Artifact, SealedTest
from hedgerow.schemas.problem import Problem
from hedgerow.schemas.search_result import SearchSummary
from hedgerow.schemas.spec import Spec
from hedgerow.tasks.audit import Around, audit
from hedgerow.tasks.champion_features import champion_features, unchosen_features
from hedgerow.tasks.check_feed import champion_rows, check_feed
from hedgerow.tasks.evaluate import evaluate
from hedgerow.tasks.features import features
from hedgerow.tasks.find_copies import find_copies
from hedgerow.tasks.fit import fit
from hedgerow.tasks.report import report
from hedgerow.tasks.review import review
from hedgerow.tasks.search import StudyPlan, search
from hedgerow.tasks.segments import Predicted, check_segments, segments
from hedgerow.tasks.split import Parts, split
from hedgerow.tasks.start import Start
from hedgerow.tasks.validate import validate
from hedgerow.workspace.run import Run, load


def train_and_test(
    run: Run, snapshot: AllRows, start: Start, may_test: bool, related: dict[str, AllRows] | None = None
) -> list[str]:
    """From the snapshots to the test score. Gives the reasons to reject the run."""
    spec = run.spec
    table, events = validate(run, snapshot, related or {}, spec, start)
    copies = find_copies(run, table, spec.split, start)
    parts, test = split(run, table, copies, spec, start, run.workspace.split)
    if events or spec.data.derive:
        parts, test = features(run, table.rows, events, parts, test, spec.data)
    if champion := champion_rows(run.workspace, table.rows):
        check_feed(run, table.rows, parts, champion)
    if spec.evaluate.segments:
        run.produce("check_segments", parts.contract.digest, lambda _: check_segments(spec, parts.contract))
    unchosen = unchosen_features(run.workspace, parts.contract, spec.data) if events else {}
    for_champion = champion_features(run, table.rows, events, parts, unchosen) if unchosen else None
    model, reasons = learn(run, parts, spec, for_champion)
    if test.rows and may_test and not reasons:
        reasons = evaluate(run, model, test, parts, spec, run.workspace.ledger)
    else:
        run.skip("evaluate")
    if spec.evaluate.segments or spec.split.time:
        segments(run, model, _predicted(run, parts, test), table.rows, parts, spec)
    return reasons


def learn(
    run: Run, parts: Parts, spec: Spec, for_champion: Artifact | None = None
) -> tuple[Artifact, list[str]]:
    """The steps that learn or decide, with no test rows. Gives the model, and the reasons to reject it."""
    problem = load(parts.problem, Problem)
    # Before the audit's wait; cached, since it loads every learner.
    run.produce("check_search", [problem, spec.on_dask(None).search], lambda _: _check_search(spec, problem))
    resolved = resolve(spec, problem)
    run.update(resolved=resolved)
    around = Around(parts.other_columns, parts.timeline, parts.arrangement)
    audited = audit(run, parts.train, parts.problem, spec.audit, spec.seed, around)
    plan = StudyPlan(
        train=parts.train,
        validation=parts.validation,
        problem=problem.without(load(audited, AuditSummary).unusable),
        search=spec.search,
        drop=spec.audit.drop,
        cutoff=resolved.cutoff or 0.5,
        seed=spec.seed,
    )
    searched = search(run, plan, partial(_run_trials, f"{spec.name} {run.id} trials", run.workspace.root))
    run.add_findings(too_good(run.record, load(searched.summary, SearchSummary).importance, spec.audit))
    model, searched = fit(run, plan, searched, parts.contract, spec.decision)
    return model, review(
        run, parts, searched, model, Past.of(run.workspace), spec, resolved.metric, for_champion
    )


def write_report(run: Run) -> Artifact:
    return report(run, Evidence(run.record.artifacts), run.workspace.facts)


def _predicted(run: Run, parts: Parts, test: SealedTest) -> Predicted:
    """The test rows if this run has scored them, and otherwise those that the search held out."""
    record, workspace = run.record, run.workspace
    if record.test is None:
        return Predicted(
            "validation", (parts.train, parts.validation), workspace.artifact(record, "held_out")
        )
    assert record.model
    rows = workspace.ledger.unseal(test, record.model.digest)
    return Predicted("test", (rows,), workspace.artifact(record, "predictions"))


def _check_search(spec: Spec, problem: Problem) -> None:
    from hedgerow.search.candidates import check_search

    check_search(spec.search, problem)


def _run_trials(name: str, workspace: Path, plan: StudyPlan, folder: Path) -> None:
    from hedgerow.flows.search import run_trials

    run_trials(name, workspace, plan, folder)
