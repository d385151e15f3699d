import hashlib
import json
from pathlib import Path

from hedgerow.evaluation.promises import broken_promises
from hedgerow.review.policy import below_constant
from hedgerow.schemas.contract import Contract
from hedgerow.schemas.evaluation import Assessment
from hedgerow.schemas.findings import Finding
from hedgerow.schemas.handles import AllRows, Artifact, SealedTest
from hedgerow.schemas.run import TestFacts
from hedgerow.schemas.spec import Costs, Spec
from hedgerow.schemas.spec_keys import modelling_digest
from hedgerow.tasks.split import Parts
from hedgerow.tasks.step import step
from hedgerow.text import counted
from hedgerow.workspace.ledger import Attempt, Ledger
from hedgerow.workspace.neighbours import scored_next_door
from hedgerow.workspace.run import load, save
from hedgerow.workspace.step_scope import StepScope


@step(sees="test rows")
def evaluate(
    scope: StepScope, model: Artifact, test: SealedTest, parts: Parts, spec: Spec, ledger: Ledger
) -> list[str]:
    """Records the look in the ledger, then scores the one winner. Gives the reason if it may not."""
    facts, contract = scope.facts.model, load(parts.contract, Contract)
    assert facts is not None
    attempt = Attempt(modelling_digest(spec), _inputs_digest(contract))
    scored = ledger.specs_scored_on(test, attempt)
    look = ledger.find_look(test, facts.digest)
    if look is None:
        limit = spec.evaluate.max_specs
        if limit is not None and attempt not in scored and len(scored) >= limit:
            scope.skip()
            return [
                f"These test rows have already scored {counted(len(scored), 'different spec')}, and "
                f"evaluate.max_specs is {limit}. Compare specs with --no-test, or wait for new rows."
            ]
        look = ledger.record_look(test, facts.digest, attempt, scope.facts.run)
        scored.add(attempt)
    rows = ledger.unseal(test, facts.digest)

    inputs = [model.digest, rows.digest, parts.train.digest, parts.validation.digest]
    files = scope.produce(inputs, lambda folder: _write(folder, model, rows, parts, spec))
    assessment = load(files["assessment"], Assessment)
    metrics = assessment.metrics
    looks = len(ledger.looks_at(test))
    coverage = assessment.coverage.overall.share.value if assessment.coverage else None
    scope.update(
        test=TestFacts(look=look.number, specs=len(scored), looks=looks, coverage=coverage, metrics=metrics)
    )
    scope.add_findings(scored_next_door(ledger.root, test, contract))
    scope.add_findings(broken_promises(assessment, scope.facts.findings, spec))
    if resolved := scope.facts.resolved:
        scope.add_findings(below_constant(resolved.metric, metrics[resolved.metric]))
    if len(scored) > 1:
        message = (
            f"{len(scored)} different specs have now been scored on these test rows. Keeping whichever "
            "scores best there tunes the model to those rows, and its score will be better than new rows "
            "give. Compare specs on validation with --no-test, and test only the one that you choose."
        )
        scope.add_findings([Finding(kind="test_reuse", severity="warning", message=message)])
    return []


def _inputs_digest(contract: Contract) -> str:
    """Of the columns that the sources offer. Those made from them follow from the spec and the rows."""
    own = sorted(contract.inputs.keys() - set(contract.made))
    related = {name: sorted(one.columns.keys() - set(one.ignored)) for name, one in contract.related.items()}
    return hashlib.sha256(json.dumps([own, related], sort_keys=True).encode()).hexdigest()


def _write(folder: Path, model: Artifact, test: AllRows, parts: Parts, spec: Spec) -> None:
    import pandas as pd

    from hedgerow.evaluation.assess import assess, coverage
    from hedgerow.evaluation.cutoffs import average_cost
    from hedgerow.evaluation.scored import constant_prediction, scored_rows
    from hedgerow.model.file import read_model
    from hedgerow.model.output_stage import USUAL_LEVEL
    from hedgerow.model.outputs import output_columns, range_columns
    from hedgerow.workspace.parquet import read_frame, write_frames

    fitted, _ = read_model(model.path)
    problem, rows = fitted.problem, read_frame(test)
    values, predicted, _ = fitted.predict(rows)
    outcomes = [name for name in (problem.target, problem.weight, problem.exposure) if name is not None]
    known = pd.concat([read_frame(part, outcomes) for part in (parts.train, parts.validation)])
    scored = scored_rows(rows, predicted, problem, fitted.cutoff)
    assessment = assess(scored, constant_prediction(known, problem), problem.classes, spec.seed)
    columns, ranges = output_columns(fitted, predicted), fitted.output.ranges
    if assessment.confusion and problem.positive is not None:
        cost = average_cost(scored, spec.decision.costs or Costs())
        assessment = assessment.model_copy(update={"cost": cost})
    if assessment.residuals and ranges and ranges.levels[-1] >= USUAL_LEVEL:
        columns |= range_columns(fitted, values, predicted, USUAL_LEVEL)
        covered = coverage(scored, columns["low"], columns["high"])
        assessment = assessment.model_copy(update={"coverage": covered})
    save(folder, assessment=assessment)
    actual = rows[problem.target].astype("str") if problem.classes else rows[problem.target]
    predictions = pd.DataFrame({**rows[["_key", "_row"]], "actual": actual, **columns})
    write_frames(folder, predictions=predictions.sort_values("_row"))
