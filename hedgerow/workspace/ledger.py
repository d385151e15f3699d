"""What a workspace's commits add up to, and the only way to open the test rows."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import NamedTuple, Self

from hedgerow.schemas.handles import AllRows, SealedTest
from hedgerow.schemas.ledger import Commit, Look, Promotion
from hedgerow.workspace.storage import lost
from hedgerow.workspace.store import Store


class Attempt(NamedTuple):
    """What makes a modelling spec: digests of its keys, and of the names of its input columns."""

    spec: str
    inputs: str | None = None


def keys_name(digest: str) -> str:
    return f"ledger/{digest}.parquet"


@dataclass(frozen=True)
class Ledger:
    """As it stood after `length` commits."""

    store: Store = field(compare=False)
    length: int = 0
    runs: Mapping[str, str] = field(default_factory=dict)
    """The digest of each run's record, by its id, less those that were pruned."""
    pruned: Mapping[str, str] = field(default_factory=dict)
    """The same for those, whose records stay for the score's history."""
    last_number: int = 0
    """The highest id ever used, so that none is used twice."""
    split: str | None = None
    looks: tuple[Look, ...] = ()
    promotions: tuple[Promotion, ...] = ()

    def after(self, commits: Iterable[Commit]) -> Self:
        runs, looks, promotions = dict(self.runs), list(self.looks), list(self.promotions)
        length, last, split = self.length, self.last_number, self.split
        pruned = dict(self.pruned)
        for commit in commits:
            runs |= commit.runs
            pruned |= {run: runs.pop(run) for run in commit.pruned if run in runs}
            looks += commit.looks
            promotions += commit.promotions
            named = [*commit.runs, *(one.run for one in commit.looks), *(p.run for p in commit.promotions)]
            length, last, split = length + 1, max([last, *map(int, named)]), commit.split or split
        return replace(
            self, length=length, runs=runs, last_number=last, split=split, looks=tuple(looks),
            promotions=tuple(promotions), pruned=pruned,
        )  # fmt: skip

    def champion(self) -> str | None:
        return self.promotions[-1].run if self.promotions else None

    def find_look(self, test: SealedTest, model: str) -> Look | None:
        return next((at for at in self.looks if (at.model, at.rows) == (model, test.content)), None)

    def next_look(self, test: SealedTest, model: str, attempt: Attempt, run: str) -> Look:
        return Look(
            number=len(self.looks) + 1,
            run=run,
            at=datetime.now(UTC),
            model=model,
            spec=attempt.spec,
            inputs=attempt.inputs,
            rows=test.content,
            keys=test.key_list.digest,
        )

    def unseal(self, test: SealedTest, model: str) -> AllRows:
        if self.find_look(test, model) is None:
            raise PermissionError("The test rows open only for a look that the ledger has recorded.")
        return test.sealed

    def specs_scored_on(self, test: SealedTest, today: Attempt) -> set[Attempt]:
        """The modelling specs that have seen most of these rows, over all of their looks."""
        looks = self.looks
        # The first ledgers name no inputs. Those looks count with their spec's next, so an upgrade is free.
        first = {today.spec: today.inputs} | {one.spec: one.inputs for one in reversed(looks) if one.inputs}
        seen: dict[Attempt, set[str]] = {}
        for look in looks:
            seen.setdefault(Attempt(look.spec, look.inputs or first.get(look.spec)), set()).add(look.keys)
        return {attempt for attempt, files in seen.items() if self._cover_most(files, test)}

    def looks_at(self, test: SealedTest) -> list[Look]:
        """Those that each saw most of these rows."""
        covering = {keys for keys in {look.keys for look in self.looks} if self._cover_most({keys}, test)}
        return [look for look in self.looks if look.keys in covering]

    def _cover_most(self, files: set[str], test: SealedTest) -> bool:
        if test.key_list.digest in files:
            return True
        import pyarrow.compute as pc  # A cached run never gets here.
        import pyarrow.parquet as pq

        unseen = pq.read_table(test.key_list.path)["key"]
        for digest in files:
            if (path := self.store.find(digest, keys_name(digest))) is None:
                raise lost(f"The workspace's {keys_name(digest)}")
            unseen = unseen.filter(pc.invert(pc.is_in(unseen, pq.read_table(path)["key"])))
        return bool(len(unseen) < test.rows / 2)
