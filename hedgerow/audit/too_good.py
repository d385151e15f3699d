"""A score that rests on a few very strong columns, which may be leaks and may be honest."""

from hedgerow.audit.check import Check, CheckResult, Subject
from hedgerow.audit.quick_model import leaning_on, without
from hedgerow.schemas.findings import Finding
from hedgerow.text import quoted_list, yaml_text

_FEWEST_ROWS = 120  # A handful of rows is often all right by luck, and the interval says so.
_MOST_NAMED = 3
_CARRIED = 0.95
_EXPLAINED = {"classification": 0.8, "regression": 0.97}
_FALL = 0.1


def _check_strength(subject: Subject) -> CheckResult:
    if len(subject) < _FEWEST_ROWS or not subject.features or subject.raised:
        return CheckResult()
    explained, shares = leaning_on(subject)
    count = int((shares.cumsum() < _CARRIED).sum()) + 1
    names = tuple(name for name in shares.index[:count] if name not in subject.spec.allow_leaks)
    if explained < _EXPLAINED[subject.problem.task] or count > _MOST_NAMED or len(names) < count:
        return CheckResult()
    are_categories = all(one.type == "category" for one in subject.problem.inputs if one.name in names)
    if are_categories and subject.problem.time and not subject.problem.classes:
        return CheckResult()  # They say which series a row belongs to, and series differ in size.
    gap = without(subject, names[:1])
    if gap is None or gap.fall < _FALL:
        return CheckResult()  # Other columns tell the same.
    gap = (without(subject, names) if count > 1 else None) or gap
    they = "it is" if len(names) == 1 else "they are"
    message = (
        f"The score rests on {quoted_list(names)}: without, a quick model's {gap.change}. The table cannot "
        f"show whether {they} known before the outcome. If not, set data.ignore: "
        f"[{', '.join(map(yaml_text, names))}]; if so, say why in audit.allow_leaks."
    )
    finding = Finding(
        kind="too_good",
        severity="warning",
        columns=names,
        message=message,
        evidence={"explained": explained},
        scores=gap.scores,
    )
    return CheckResult((finding,))


TOO_GOOD = Check("Strong columns", "A nearly perfect score that rests on a few columns", _check_strength)
