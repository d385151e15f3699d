"""The audit checks, by the names that specs use.

An entry names its object, which is imported on first use, so that listing the names costs nothing.
"""

from collections.abc import Iterator, MutableMapping
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Generic, TypeVar, cast

if TYPE_CHECKING:
    from hedgerow.audit.check import Check

T = TypeVar("T")


class Registry(MutableMapping[str, T], Generic[T]):
    def __init__(self, **places: str) -> None:
        self._entries: dict[str, T | str] = dict(places)

    def __getitem__(self, name: str) -> T:
        entry = self._entries[name]
        return cast(T, resolve_name(entry)) if isinstance(entry, str) else entry

    def __setitem__(self, name: str, entry: T) -> None:
        self._entries[name] = entry

    def __delitem__(self, name: str) -> None:
        del self._entries[name]

    def __contains__(self, name: object) -> bool:
        return name in self._entries

    def __iter__(self) -> Iterator[str]:
        return iter(self._entries)

    def __len__(self) -> int:
        return len(self._entries)


CHECKS: "Registry[Check]" = Registry(
    oversampled="hedgerow.audit.oversampled:OVERSAMPLED",
    hidden_groups="hedgerow.audit.groups:HIDDEN_GROUPS",
    near_copies="hedgerow.audit.near_copies:NEAR_COPIES",
    target_leak="hedgerow.audit.leaks:TARGET_LEAK",
    immature_labels="hedgerow.audit.immature:IMMATURE_LABELS",
    time_matters="hedgerow.audit.time_order:TIME_MATTERS",
    conflicts="hedgerow.audit.conflicts:CONFLICTS",
    suspect_labels="hedgerow.audit.labels:SUSPECT_LABELS",
    outliers="hedgerow.audit.outliers:OUTLIERS",
)
"""By the kind of finding that each raises, in the order of running: a check sees the earlier doubts."""
