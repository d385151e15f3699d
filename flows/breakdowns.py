"""The flow's part in answering a validator, once the scores are made."""

from hedgerow.flows.run import Run
from hedgerow.schemas.spec import EvaluateSpec, Spec
from hedgerow.tasks.breakdowns import Subject, decisions, segments, stability


def asked_of(spec: Spec) -> EvaluateSpec:
    """Only the keys that the breakdowns read, so that no other is part of their cache keys."""
    return EvaluateSpec(segments=spec.evaluate.segments, benchmark=spec.benchmark)


def break_down(run: Run, subject: Subject, metric: str) -> None:
    spec = run.spec
    if spec.evaluate.segments or spec.split.time:
        run.do(segments, subject, asked_of(spec), metric, spec.seed)
    is_validated = spec.benchmark is not None or spec.decision.rules
    if is_validated:
        benchmark = run.do(decisions, subject, spec.benchmark, metric, spec.seed).benchmark
        if benchmark and run.facts.test:
            run.note(test=run.facts.test.model_copy(update={"benchmark": benchmark}))
    if is_validated or spec.split.time or spec.data.as_of or spec.decision.cutoff_points is not None:
        run.do(stability, subject, spec.seed)
