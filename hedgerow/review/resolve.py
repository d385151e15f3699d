"""How a run will be judged, settled before anything is fitted."""

from hedgerow.errors import InputError
from hedgerow.learners.metrics import METRICS, default_metric
from hedgerow.schemas.problem import Problem
from hedgerow.schemas.run import Resolved
from hedgerow.schemas.spec import Costs, Spec
from hedgerow.text import quoted_list


def resolve(spec: Spec, problem: Problem) -> Resolved:
    n_classes = len(problem.classes)
    if spec.decision.points and problem.positive is None:
        raise InputError(
            f'decision.points needs two classes, which "{problem.target}" does not have. Remove it.'
        )
    for name in spec.review.gates:
        if not METRICS[name].applies(n_classes):
            fitting = (metric.name for metric in METRICS.values() if metric.applies(n_classes))
            raise InputError(
                f'review.gates.{name} does not apply to "{problem.target}". Use {quoted_list(fitting, 15)}.'
            )
    decision = spec.decision
    key = next((key for key in ("cutoff", "flag_share", "costs") if getattr(decision, key)), None)
    if key and n_classes != 2:
        raise InputError(
            f"decision.{key} needs two classes, but "
            f'"{problem.target}" '
            f"{f'has {n_classes}' if n_classes else 'is read as a number to predict'}. Remove it."
        )
    return Resolved(
        task=problem.task,
        target=problem.target,
        classes=problem.classes,
        positive=problem.positive,
        metric=spec.search.metric or default_metric(n_classes, problem.exposure is not None),
        cutoff=decision.cutoff or (decision.costs or Costs()).cutoff if n_classes == 2 else None,
    )
