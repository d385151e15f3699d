"""The winner, fitted again on the training and validation rows together."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from hedgerow.fit.monotone import check_monotone
from hedgerow.fit.readable import narrowed, with_short_numbers
from hedgerow.model.fitted import FittedModel, fit_member
from hedgerow.model.output_stage import OutputStage
from hedgerow.registries import FAMILIES
from hedgerow.schemas.search_result import FitSummary, Winner
from hedgerow.search.study import Study
from hedgerow.text import counted, listed


def refit(study: Study, winner: Winner) -> tuple[FittedModel, FitSummary]:
    features, examples = study.to_fit(study.rows)
    slow = sum(FAMILIES[member.family].abilities.slow for member in winner.members)
    at_once = min(study.concurrency, max(1, slow))
    threads = max(1, study.cores // at_once)
    with ThreadPoolExecutor(at_once) as pool:
        members = tuple(pool.map(lambda one: fit_member(one, examples, study.seed, threads), winner.members))
    output = OutputStage(cutoff=study.cutoff, never_negative=study.shape.allows_log)
    model = with_short_numbers(FittedModel(study.problem, features, output, members), examples.values)
    check_monotone(model, examples.values, study.seed)
    model = narrowed(model)
    return model, FitSummary(
        digest=model.digest,
        description=_describe(model),
        rows=len(examples),
        dropped=len(study.rows) - len(examples),
        findings=tuple(found for one in members for found in FAMILIES[one.family].findings(one.predictor)),
    )


def _describe(model: FittedModel) -> str:
    columns = counted(len(model.sources), "column")
    if member := model.lone:
        family = FAMILIES[member.family]
        return family.describe(member.predictor, family.read(member.settings), columns)
    counts = Counter(FAMILIES[member.family].noun for member in model.members)
    return (
        f"A weighted blend of {listed(counted(count, noun) for noun, count in counts.items())}, on {columns}."
    )
