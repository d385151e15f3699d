"""The order of the steps, which a run and its replay share."""

from pathlib import Path

from hedgerow.schemas.audit import AuditSummary
from hedgerow.schemas.handles import Artifact, SealedTest
from hedgerow.schemas.problem import Problem
from hedgerow.schemas.resolve import resolve
from hedgerow.schemas.spec import Spec
from hedgerow.search.checks import check_search
from hedgerow.tasks.audit import audit
from hedgerow.tasks.find_copies import find_copies
from hedgerow.tasks.fit import fit
from hedgerow.tasks.review import review
from hedgerow.tasks.search import StudyPlan, search
from hedgerow.tasks.split import Parts, split
from hedgerow.tasks.start import Start
from hedgerow.tasks.validate import validate
from hedgerow.workspace.run import Run, load


def prepare(run: Run, snapshot: Artifact, spec: Spec, start: Start) -> tuple[Parts, SealedTest]:
    """The steps that read every row."""
    table = validate(run, snapshot, spec, start)
    copies = find_copies(run, table, spec.split, start)
    return split(run, table, copies, spec, start)


def learn(run: Run, parts: Parts, spec: Spec) -> tuple[Artifact, list[str]]:
    """The steps that learn or decide, with no test rows. Gives the model, and the reasons to reject it."""
    problem = load(parts.problem, Problem)
    check_search(spec.search, problem)
    resolved = resolve(spec, problem)
    run.update(resolved=resolved)
    audited = audit(run, parts.train, parts.problem, spec.audit.allow_leaks, spec.seed)
    plan = StudyPlan(
        train=parts.train,
        validation=parts.validation,
        problem=problem.without(load(audited, AuditSummary).unusable),
        search=spec.search,
        drop=spec.audit.drop,
        cutoff=resolved.cutoff or 0.5,
        seed=spec.seed,
    )
    searched = search(run, plan, _run_trials)
    model = fit(run, plan, searched, parts.contract)
    return model, review(run, parts, searched, model, spec, resolved.metric)


def _run_trials(run: Run, plan: StudyPlan, folder: Path) -> None:
    from hedgerow.flows.search import run_trials

    run_trials(run, plan, folder)
