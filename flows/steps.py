"""The order of the steps, which a run and its replay share. Only here is a step given what it may read."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from hedgerow.errors import HedgerowError, explained
from hedgerow.flows.audience import Audience
from hedgerow.flows.breakdowns import asked_of, break_down
from hedgerow.flows.curing import Curing, Proposal
from hedgerow.flows.judging import check_arrivals, review_model, set_against_naive, take_look
from hedgerow.flows.page import page_of
from hedgerow.flows.run import OvertakenError, Run, mark_interrupted
from hedgerow.flows.search import Venue, search
from hedgerow.flows.start import Sources, read_sources, record_start
from hedgerow.flows.stops import stops_unmasked
from hedgerow.progress import listener
from hedgerow.report.evidence import READABLE
from hedgerow.review.past import Past
from hedgerow.review.policy import refit_gone_wrong
from hedgerow.review.resolve import resolve
from hedgerow.schemas.contract import Contract
from hedgerow.schemas.findings import LIKE_A_BAD_DELIVERY
from hedgerow.schemas.job import Job
from hedgerow.schemas.problem import Problem
from hedgerow.schemas.run import Resolved, RunRecord
from hedgerow.schemas.spec import EvaluateSpec
from hedgerow.tasks.breakdowns import Subject, check_breakdowns
from hedgerow.tasks.evaluate import Predicted
from hedgerow.tasks.fit import Fitted, fit, without_undated
from hedgerow.tasks.ingest import Place
from hedgerow.tasks.onward import Tested, backtest, last_fit
from hedgerow.tasks.policy import Ruled, apply_rules
from hedgerow.tasks.report import report
from hedgerow.tasks.split import Parts
from hedgerow.tasks.step import Aside
from hedgerow.tasks.study import Searched, StudyPlan, check_search, follow_time
from hedgerow.tasks.validate import Start
from hedgerow.text import redact
from hedgerow.workspace.store import load
from hedgerow.workspace.workspace import Workspace

_MOST_TRIES = 20


@contextmanager
def started(job: Job, use_cache: bool = True, audience: Audience | None = None) -> Iterator[Run]:
    """A new run, which has its workspace to itself."""
    with explained(), Workspace.locked(job.workspace) as workspace:
        for dead in mark_interrupted(workspace):
            if dead.flow_run and audience:
                audience.mark_crashed(dead.flow_run)
        yield Run(workspace, job, use_cache, audience)


def train(run: Run, place: Place, no_test: bool = False, resplit: bool = False) -> None:
    """The whole of a run, whose record is kept whatever happens."""
    try:
        with explained(), stops_unmasked():
            for tries_left in reversed(range(_MOST_TRIES)):
                try:
                    start = record_start(run, resplit)
                    reasons = train_and_test(run, read_sources(run, place), start, may_test=not no_test)
                    return _finish(run, reasons, may_promote=not no_test)
                except OvertakenError as error:
                    if not tries_left:
                        raise
                    listener.get().say(f"{error} This one starts again, and reuses what it can.")
                    resplit = resplit and run.facts.split is None
                    run.start_again()
    except BaseException as error:
        # On a full disk not even this can be written, and the next run marks the record instead.
        with suppress(OSError, HedgerowError):
            if isinstance(error, Exception):
                run.abandon("failed", redact(str(run.audience.loss() or error)) or type(error).__name__)
            else:
                run.abandon("interrupted", "It was stopped.")
        raise


def train_and_test(
    run: Run, sources: Sources, start: Start, may_test: bool, may_refuse: bool = True
) -> list[str]:
    """From the snapshots to the test score. Gives the reasons to reject the run.

    A refused run has no model. A replay of a run that has one may not refuse.
    """
    past, for_champion = Past.of(run.workspace), None

    def check(proposal: Proposal) -> None:
        nonlocal for_champion
        for_champion = check_arrivals(run, past, proposal.validated, proposal.parts)
        if asked_of(run.spec) != EvaluateSpec():
            run.do(check_breakdowns, asked_of(run.spec), proposal.parts.contract)
        problem, contract = load(proposal.parts.problem, Problem), load(proposal.parts.contract, Contract)
        run.do(check_search, run.spec.on_dask(None).search, problem, contract.may_learn_from_time)

    curing = Curing(run, past, sources, start)
    proposal, audited = curing.settle(check)
    spec, parts, rows = run.spec, proposal.parts, proposal.validated.table.rows
    problem = load(parts.problem, Problem)
    run.note(resolved=(resolved := resolve(spec, problem)))
    ruled = run.do(apply_rules, rows, parts, spec.decision.rules) if spec.decision.rules else None
    curing.commit(proposal)
    unlearned = run.facts
    # Only a review can tell a change over time from a delivery with bad labels.
    if may_refuse and any(
        not past.champion or one.kind not in LIKE_A_BAD_DELIVERY for one in unlearned.refusals
    ):
        return _refuse(run, unlearned)

    plan, searched, fitted = learn(run, parts, problem.without(audited.unusable), resolved, ruled)
    reasons = review_model(run, past, parts, plan, fitted, for_champion)
    if may_refuse and run.facts.refusals:
        return _refuse(run, unlearned)
    predicted = Predicted(
        part="validation", tables=(parts.train, parts.validation), predictions=fitted.held_out
    )
    if proposal.test.rows and may_test and not reasons:
        reasons, on_test = take_look(run, fitted, proposal.test, parts, rows)
        if on_test:
            predicted, opened = on_test, run.workspace.ledger.unseal(proposal.test, fitted.facts.digest)
            tested = Tested(
                plan=plan,
                searched=searched,
                model=fitted.model,
                test=opened,
                unused=proposal.test.unused,
                table=rows,
            )
            reasons = _go_onward(run, tested)
        if on_test and problem.time:
            set_against_naive(run, fitted, on_test, rows, parts)
    else:
        run.list_step("evaluate", "skipped")
    break_down(
        run, Subject(model=fitted.model, predicted=predicted, table=rows, parts=parts), resolved.metric
    )
    return reasons


def _refuse(run: Run, unlearned: RunRecord) -> list[str]:
    """Whatever was learned since `unlearned` rests on a false split, so none of it is kept."""
    run.drop_files({one.name for one in run.facts.steps[len(unlearned.steps) :]})
    run.note(model=None, validation=None, changes=None, findings=unlearned.findings)
    run.list_step("evaluate", "skipped")
    return [one.message for one in unlearned.refusals]


def learn(
    run: Run, parts: Parts, problem: Problem, resolved: Resolved, ruled: Ruled | None = None
) -> tuple[StudyPlan, Searched, Fitted]:
    """The search and the winner's fit, with no test rows."""
    spec = run.spec
    plan = StudyPlan(
        train=parts.train,
        validation=parts.validation,
        problem=problem.model_copy(update={"favourable": resolved.favourable}),
        search=spec.on_dask(None).search,
        drop=spec.audit.drop,
        cutoff=resolved.cutoff or 0.5,
        seed=spec.seed,
    )
    if problem.time and (rows := run.facts.rows):
        horizon, contract = rows.test / (rows.train + rows.validation), load(parts.contract, Contract)
        followed = run.do(follow_time, plan, round(horizon, 2), contract.may_learn_from_time)
        plan = plan.model_copy(update={"following": followed.following})
    subflow = f"{spec.name} {run.id} trials" if run.audience.takes_subflows else None
    searched = run.do(search, plan, Aside(Venue(subflow, spec.search.dask)))
    run.note(validation=searched.validation)
    run.add_findings(searched.findings)
    fitted = run.do(fit, plan, searched, parts.contract, spec.decision, ruled)
    run.note(
        model=fitted.facts,
        resolved=resolved.model_copy(update={"cutoff": fitted.cutoff}),
        validation=searched.validation.model_copy(update={"metrics": fitted.validation}),
    )
    run.add_findings(fitted.findings)
    related = load(parts.contract, Contract).related
    if undated := {
        name: tuple(one.features) for name, one in related.items() if one.features and not one.time
    }:
        run.add_findings(run.do(without_undated, plan, searched, undated).findings)
    return plan, searched, fitted


def _go_onward(run: Run, tested: Tested) -> list[str]:
    """The backtest and the last fit. Gives the reason to reject the run, if that fit went wrong."""
    spec, facts, is_by_time, fresh = run.spec, run.facts, tested.plan.problem.time is not None, None
    assert facts.test and facts.model and facts.resolved
    if is_by_time and spec.evaluate.backtest:
        backtested = run.do(backtest, tested, spec.evaluate.backtest)
        run.note(test=facts.test.model_copy(update={"backtest": backtested.backtest}))
        fresh = backtested.predictions
    if not spec.has_last_fit:
        return []
    last = run.do(last_fit, tested, fresh, spec.decision)
    if last.model is None or last.facts is None:
        return [refit_gone_wrong(str(last.fault), None)]
    run.supersede("model.json", last.model, kept_as="tested_model.json")
    in_use = {
        "digest": last.facts.digest,
        "description": last.facts.description,
        "fitted_through": last.fitted_through,
    }
    run.note(
        model=facts.model.model_copy(update=in_use | {"tested_digest": facts.model.digest}),
        resolved=facts.resolved.model_copy(update={"cutoff": last.facts.cutoff}),
    )
    return [refit_gone_wrong(last.fault, run.facts)] if last.fault else []


def _finish(run: Run, reasons: list[str], may_promote: bool) -> None:
    resolved = run.facts.resolved
    assert resolved
    if (facts := run.facts.split) and facts.generation > 1:
        from hedgerow.workspace.generations import fitted_before  # Only then is pandas needed.

        count = fitted_before(run.workspace, facts.generation, run.files["assignments"])
        run.note(split=facts.model_copy(update={"fitted_before": count}))
    evidence = {name: file for name, file in run.files.items() if name in READABLE}
    drawn = run.do(report, evidence, resolved)
    run.note(status="rejected" if reasons else "completed", reasons=tuple(reasons))
    if may_promote and not reasons:
        run.note(**{"awaits_sign_off": True} if run.spec.review.promote == "manual" else {"champion": run.id})
    run.keep("report", page_of(run.workspace, run.facts, evidence, drawn.sections))
    run.finish()
