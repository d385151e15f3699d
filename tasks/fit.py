from pathlib import Path

from hedgerow.schemas.contract import Contract
from hedgerow.schemas.handles import Artifact
from hedgerow.schemas.run import ModelFacts
from hedgerow.schemas.search_result import FitSummary, SearchSummary
from hedgerow.tasks.search import Searched, StudyPlan, open_study
from hedgerow.tasks.step import step
from hedgerow.workspace.run import load, save
from hedgerow.workspace.step_scope import StepScope


@step()
def fit(scope: StepScope, plan: StudyPlan, searched: Searched, contract: Artifact) -> Artifact:
    """Refits the winner on the train and validation rows, and writes the model."""
    winner = load(searched.summary, SearchSummary).winner

    def write(folder: Path) -> None:
        from hedgerow.fit.refit import refit
        from hedgerow.model.file import write_model

        try:
            model, summary = refit(plan.open(), winner)
        finally:
            open_study.cache_clear()
        write_model(folder / "model.json", model, load(contract, Contract))
        save(folder, fit_summary=summary)

    files = scope.produce([plan.identity, winner, contract.digest], write)
    summary = load(files["fit_summary"], FitSummary)
    facts = ModelFacts(
        family=winner.family, settings=winner.settings, digest=summary.digest, description=summary.description
    )
    scope.update(model=facts)
    scope.add_findings(summary.findings)
    return files["model"]
