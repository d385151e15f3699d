"""Doubts a split that divides rows which nearly agree, as when a table was loaded twice."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.stats import rankdata

from hedgerow.audit.check import Check, CheckResult, Subject
from hedgerow.audit.markers import find_markers
from hedgerow.audit.quick_model import FOLDS, ROWS, Gap, measure_gap
from hedgerow.holdout.copies import TWIN, Twins, near_digests
from hedgerow.holdout.folds import Fold
from hedgerow.holdout.hashing import row_digests
from hedgerow.learners.interface import Flags
from hedgerow.schemas.findings import Finding
from hedgerow.text import percent, quoted_list

_LEVELS = (TWIN, 2 * TWIN, 4 * TWIN)
_LEAST_SHARE = 0.03
_SAME_LABEL = 0.3
_SIMILAR_LABEL = 0.7
_ERRORS = 4
_GAP = 0.08
_SLIGHT_GAP = 0.03
_WITHIN_GROUPS = 0.8
_LARGE_SHARE = 0.1
_MOST_REGROUPED = 50_000


@dataclass(frozen=True)
class _Evidence:
    has_twin: Flags
    """Of the rows that were asked about."""
    discord: float
    """How far twins' targets lie apart, as a share of how far those of mere neighbours do."""

    def are_plain(self, twins: Twins) -> bool:
        """Whether they differ in one column at most, unlike a person's rows from visit to visit."""
        return self.discord <= _SAME_LABEL and len(twins.differing(self.has_twin)) <= 1


def copy_evidence(subject: Subject) -> _Evidence | None:
    """From all twins, or else from the closest, which chance dilutes less."""
    found = [evidence for level in _LEVELS if (evidence := _weigh(subject, subject.twins, level))]
    return min(found, key=lambda one: one.discord > _SAME_LABEL, default=None)


def _check_near_copies(subject: Subject) -> CheckResult:
    if skipped := subject.cannot_measure(after="oversampled"):
        return CheckResult(skipped=skipped)
    twins, evidence = subject.twins, copy_evidence(subject)
    if evidence is None:
        return CheckResult()
    differing = twins.differing(evidence.has_twin)
    are_copies = evidence.discord <= _SAME_LABEL
    is_by_time = bool(subject.problem.time or subject.is_by_time)
    if (is_by_time or "hidden_groups" in subject.raised) and not evidence.are_plain(twins):
        return CheckResult()
    if "hidden_groups" in subject.raised and subject.related is not None:
        ours, theirs = subject.related[twins.rows], subject.related[twins.neighbours[:, 0]]
        if (ours == theirs)[evidence.has_twin].mean() >= _WITHIN_GROUPS:
            return CheckResult()  # They are one person's rows, which has been said.
    together = subject.rows["_group"].to_numpy()
    if is_by_time and any(
        one.is_named for one in find_markers(subject.other_columns, together, subject.seed)
    ):
        return CheckResult()  # Snapshots of people who changed little, as the future's will have.
    gap = _gap(subject, twins, evidence.has_twin)
    if not are_copies and not (gap and gap.exceeds(subject.margin * _GAP)):
        return CheckResult()
    message = f"About {percent(evidence.has_twin.mean())} of the rows have a near copy" + (
        f", which differs mostly in {quoted_list(differing, 3)}." if differing else "."
    )
    is_slight = evidence.has_twin.mean() < subject.margin * _LARGE_SHARE and not (
        gap and gap.exceeds(subject.margin * _SLIGHT_GAP)
    )
    is_curable = not is_slight and subject.context.arrangement.copies != "near"
    if subject.context.arrangement.copies == "near" and not (gap and gap.exceeds(subject.margin * _GAP)):
        is_slight = True  # A few always escape the search for copies.
    finding = Finding(
        kind="near_copies",
        severity="info" if is_slight else "warning",
        columns=differing,
        message=f"{message} That hardly moves the score." if is_slight else message,
        evidence={"share": float(evidence.has_twin.mean()), "discord": evidence.discord},
        scores=gap.scores if gap else None,
        cure={"split": {"copies": "near"}} if is_curable else {},
    )
    return CheckResult((finding,), related=None if is_slight else _sets(subject, twins))


def _weigh(subject: Subject, twins: Twins, level: float) -> _Evidence | None:
    """Rows that are close by nature disagree about as often as the next closest do. Copies do not."""
    count = (twins.closeness > level).sum(axis=1)
    has_twin = count > 0
    if has_twin.mean() < _LEAST_SHARE:
        return None
    target = subject.examples.target
    places = target if subject.problem.classes else rankdata(target) / len(target)
    apart = np.minimum(np.abs(places[twins.rows, None] - places[twins.neighbours]), 1)[has_twin]
    is_twin = twins.closeness[has_twin] > TWIN
    is_next = ~is_twin & (np.cumsum(~is_twin, axis=1) <= 8)
    near, usual = apart[:, 0], (apart * is_next).sum(axis=1) / is_next.sum(axis=1)
    # Were twins only neighbours, their distances would vary as the next ones' do.
    noise = np.sqrt(np.maximum((apart**2 * is_next).sum(axis=1) / is_next.sum(axis=1) - usual**2, 0).sum())
    if (usual - near).sum() <= _ERRORS * noise or near.sum() > _SIMILAR_LABEL * usual.sum():
        return None
    return _Evidence(has_twin, float(near.sum() / usual.sum()))


def _gap(subject: Subject, twins: Twins, has_twin: Flags) -> Gap | None:
    groups, lax, strict = subject.rows["_group"].to_numpy(), [], []
    rng, sample = np.random.default_rng(subject.seed), subject.sample(ROWS)
    for fold in range(FOLDS):
        asked = np.arange(len(twins.rows)) % FOLDS == fold
        held_out = twins.rows[asked]
        copies = twins.neighbours[asked & has_twin][twins.closeness[asked & has_twin] > TWIN]
        fitted = np.union1d(sample, copies)
        fitted = fitted[~np.isin(groups[fitted], groups[held_out])]
        strangers = np.setdiff1d(fitted, copies)
        # As many rows either way, or the gap would only measure what more rows are worth.
        known = np.intersect1d(fitted, copies)
        filled = np.r_[known, rng.permutation(strangers)][: max(len(strangers), len(known))]
        lax.append(Fold(filled, held_out))
        strict.append(Fold(strangers, held_out))
    return measure_gap(subject, lax, strict, groups)


def _sets(subject: Subject, twins: Twins) -> np.ndarray | None:
    """For the later checks. In a large table they draw samples, in which copies seldom meet."""
    if len(subject) > _MOST_REGROUPED:
        return None
    names = twins.profile.names
    digests = near_digests(
        subject.rows, names, row_digests(subject.rows, names), np.zeros(len(subject), np.uint64)
    )
    return pd.factorize(digests)[0]


NEAR_COPIES = Check("Near copies", "Rows that nearly agree, and that the split divides", _check_near_copies)
