"""How a run will be judged, settled before anything is fitted."""

from hedgerow.errors import InputError
from hedgerow.learners.metrics import METRICS, default_metric
from hedgerow.model.output_stage import PointScale
from hedgerow.schemas.problem import Problem
from hedgerow.schemas.run import Resolved
from hedgerow.schemas.spec import Costs, DecisionSpec, Points, Spec
from hedgerow.text import quoted_list

_OF_TWO_CLASSES = ("points", "cutoff", "cutoff_points", "flag_share", "costs", "favourable", "rules")
_LEAST_CUTOFF = 1e-9


def resolve(spec: Spec, problem: Problem) -> Resolved:
    n_classes = len(problem.classes)
    for name in spec.review.gates:
        if not METRICS[name].applies(n_classes):
            fitting = (metric.name for metric in METRICS.values() if metric.applies(n_classes))
            raise InputError(
                f'review.gates.{name} does not apply to "{problem.target}". Use {quoted_list(fitting, 15)}.'
            )
    decision = spec.decision
    key = next((key for key in _OF_TWO_CLASSES if getattr(decision, key) not in (None, ())), None)
    if key and n_classes != 2:
        raise InputError(
            f"decision.{key} needs two classes, but "
            f'"{problem.target}" '
            f"{f'has {n_classes}' if n_classes else 'is read as a number to predict'}. Remove it."
        )
    if spec.benchmark is not None and n_classes > 2:
        raise InputError(
            f'evaluate.benchmark needs two classes or a number, but "{problem.target}" has {n_classes} '
            "classes. Remove it."
        )
    favourable = None
    if decision.favourable is not None:
        favourable = problem.classes[problem.position_of(decision.favourable, "decision.favourable")]
    return Resolved(
        favourable=favourable,
        task=problem.task,
        target=problem.target,
        classes=problem.classes,
        positive=problem.positive,
        metric=spec.search.metric or default_metric(n_classes, problem.exposure is not None),
        cutoff=_cutoff(decision, favourable == problem.positive) if n_classes == 2 else None,
    )


def _cutoff(decision: DecisionSpec, favours_positive: bool) -> float:
    if decision.cutoff_points is None:
        return decision.cutoff or (decision.costs or Costs()).cutoff
    scale = PointScale(**dict(decision.points or Points()), favours_positive=favours_positive)
    cutoff = scale.cutoff_at(decision.cutoff_points)
    if not _LEAST_CUTOFF < cutoff < 1 - _LEAST_CUTOFF:
        raise InputError(
            f"decision.cutoff_points is {decision.cutoff_points}, far off a scale on which {scale.base:g} "
            f"points are odds of {scale.odds:g} to 1. Correct it, or set the scale with decision.points."
        )
    return cutoff
