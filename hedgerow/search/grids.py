"""The candidates of every family that can run, numbered."""

import json

from hedgerow.families.budget import BUDGETS, Shape
from hedgerow.families.losses import check_target
from hedgerow.registries import FAMILIES
from hedgerow.schemas.base import Record
from hedgerow.schemas.problem import Problem
from hedgerow.schemas.search_result import WrittenSettings
from hedgerow.schemas.search_spec import SearchSpec
from hedgerow.search.checks import check_size, usable_families


class Candidate(Record):
    trial: int
    family: str
    settings: WrittenSettings


def candidates(spec: SearchSpec, problem: Problem, shape: Shape) -> list[Candidate]:
    check_target("search.metric" if spec.metric else "data.exposure", [shape.loss], shape)
    listed: list[tuple[str, WrittenSettings]] = []
    for name in usable_families(spec, problem)[0]:
        family = FAMILIES[name]
        grid = (
            family.write(one, shape) for one in family.grid(spec.asked_of(name), BUDGETS[spec.effort], shape)
        )
        distinct = {json.dumps(one, sort_keys=True): one for one in grid}
        check_size(name, len(distinct))
        listed += [(name, settings) for settings in distinct.values()]
    return [Candidate(trial=n, family=name, settings=one) for n, (name, one) in enumerate(listed, start=1)]
