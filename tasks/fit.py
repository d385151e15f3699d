"""From the search's winner to a model."""

from hedgerow.schemas.contract import Contract
from hedgerow.schemas.evaluation import Figure
from hedgerow.schemas.fields import spell_time
from hedgerow.schemas.handles import Artifact
from hedgerow.schemas.run import ModelFacts
from hedgerow.schemas.search_result import SearchSummary
from hedgerow.schemas.spec import DecisionSpec
from hedgerow.tasks.policy import Ruled
from hedgerow.tasks.step import Result, step
from hedgerow.tasks.study import Searched, StudyPlan
from hedgerow.workspace.store import Out, load


class Fitted(Result):
    model: Artifact
    summary: Artifact
    search: Artifact
    diagnosis: Artifact
    held_out: Artifact
    """The search's held-out predictions, as the output stage leaves them."""
    validation: dict[str, Figure]
    """Of those predictions."""
    facts: ModelFacts
    cutoff: float | None

    def told(self) -> str:
        return self.facts.description


@step()
def fit(
    out: Out,
    plan: StudyPlan,
    searched: Searched,
    contract: Artifact,
    decision: DecisionSpec,
    ruled: Ruled | None = None,
) -> Fitted:
    """Refits the winner on the train and validation rows, and learns its output stage from held-out rows."""
    from hedgerow.fit.finish import Policy, finish
    from hedgerow.model.caution import with_made_forms
    from hedgerow.model.file import write_model
    from hedgerow.workspace.parquet import read_frame

    search = load(searched.summary, SearchSummary)
    policy = Policy(ruled.rules, read_frame(ruled.classes).set_index("_row")["class"]) if ruled else None
    with plan.opened() as study:
        predictions = read_frame(searched.held_out)
        model, summary, held_out, diagnosis = finish(study, search, predictions, decision, policy)
        typing = with_made_forms(load(contract, Contract), study.rows)
        time = study.problem.time
        latest = spell_time(study.rows[time].max()) if time else None
    return Fitted(
        model=out.file("model.json", lambda path: write_model(path, model, typing)),
        summary=out.record("fit_summary", summary),
        search=searched.summary,
        diagnosis=out.record("diagnosis", diagnosis),
        held_out=out.table("held_out", held_out.table) if decision.calibrate else searched.held_out,
        validation=summary.validation or searched.validation.metrics,
        facts=ModelFacts(
            family=search.winner.family,
            settings=search.winner.settings,
            digest=summary.digest,
            description=summary.description,
            fitted_through=latest,
        ),
        cutoff=summary.cutoff,
        findings=summary.findings,
    )


@step()
def without_undated(
    _: Out, plan: StudyPlan, searched: Searched, tables: dict[str, tuple[str, ...]]
) -> Result:
    """Scores the winner's settings again on the search's folds, without these tables' features."""
    from hedgerow.fit.undated import undated_findings

    problem = plan.problem.without(tuple(name for names in tables.values() for name in names))
    winner = load(searched.summary, SearchSummary).winner
    with plan.model_copy(update={"problem": problem}).opened() as study:
        own = searched.validation.metrics.get(study.metric.name, Figure()).value
        return Result(findings=tuple(undated_findings(study, winner, own, list(tables))))
