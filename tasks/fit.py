from pathlib import Path

from hedgerow.schemas.contract import Contract
from hedgerow.schemas.handles import Artifact
from hedgerow.schemas.run import ModelFacts
from hedgerow.schemas.search_result import FitSummary, SearchSummary
from hedgerow.schemas.spec import DecisionSpec
from hedgerow.tasks.search import Searched, StudyPlan, open_study
from hedgerow.tasks.step import step
from hedgerow.workspace.run import load, save
from hedgerow.workspace.step_scope import StepScope


@step()
def fit(
    scope: StepScope, plan: StudyPlan, searched: Searched, contract: Artifact, decision: DecisionSpec
) -> tuple[Artifact, Searched]:
    """Refits the winner on the train and validation rows, and learns its output stage from held-out rows.

    Gives the model, and the search with its held-out predictions as that stage leaves them.
    """
    search = load(searched.summary, SearchSummary)
    winner = search.winner

    def write(folder: Path) -> None:
        from hedgerow.fit.finish import finish
        from hedgerow.model.file import write_model
        from hedgerow.workspace.parquet import read_frame, write_frames

        try:
            model, summary, held_out, diagnosis = finish(
                plan.open(), search, read_frame(searched.held_out), decision
            )
        finally:
            open_study.cache_clear()
        write_model(folder / "model.json", model, load(contract, Contract))
        save(folder, fit_summary=summary, diagnosis=diagnosis)
        if decision.calibrate:
            write_frames(folder, held_out=held_out.table)

    files = scope.produce([plan.identity, [file.digest for file in searched], contract.digest], write)
    summary = load(files["fit_summary"], FitSummary)
    facts = ModelFacts(
        family=winner.family, settings=winner.settings, digest=summary.digest, description=summary.description
    )
    resolved, validation = scope.facts.resolved, scope.facts.validation
    assert resolved and validation
    scope.update(
        model=facts,
        resolved=resolved.model_copy(update={"cutoff": summary.cutoff}),
        validation=validation.model_copy(update={"metrics": summary.validation or validation.metrics}),
    )
    scope.add_findings(summary.findings)
    return files["model"], searched._replace(held_out=files.get("held_out", searched.held_out))
