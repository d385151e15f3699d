"""The record of looks and champions, and the only way to open the test rows."""

from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal, NamedTuple

from hedgerow.errors import HedgerowError
from hedgerow.schemas.handles import AllRows, SealedTest
from hedgerow.schemas.ledger import LedgerBook, Look, Promotion
from hedgerow.workspace.files import copy_whole, is_intact, read_record, write_record


class Attempt(NamedTuple):
    """What makes a modelling spec: digests of its keys, and of the names of its input columns."""

    spec: str
    inputs: str | None = None


@dataclass(frozen=True)
class Ledger:
    root: Path

    @property
    def path(self) -> Path:
        return self.root / "ledger" / "ledger.json"

    def read(self) -> LedgerBook:
        return read_record(self.path, LedgerBook)

    def champion(self) -> str | None:
        promotions = self.read().promotions
        return promotions[-1].run if promotions else None

    def promote(
        self, run: str, by: Literal["review", "hand"], name: str | None = None, note: str | None = None
    ) -> None:
        book = self.read()
        promotion = Promotion(run=run, at=datetime.now(UTC), by=by, name=name, note=note)
        write_record(self.path, book.model_copy(update={"promotions": (*book.promotions, promotion)}))

    def find_look(self, test: SealedTest, model: str) -> Look | None:
        return next((at for at in self.read().looks if (at.model, at.rows) == (model, test.content)), None)

    def record_look(self, test: SealedTest, model: str, attempt: Attempt, run: str) -> Look:
        book = self.read()
        if not is_intact(self._keys_path(test.key_list.digest), test.key_list.digest):
            copy_whole(test.key_list.path, self._keys_path(test.key_list.digest))
        look = Look(
            number=len(book.looks) + 1,
            run=run,
            at=datetime.now(UTC),
            model=model,
            spec=attempt.spec,
            inputs=attempt.inputs,
            rows=test.content,
            keys=test.key_list.digest,
        )
        write_record(self.path, book.model_copy(update={"looks": (*book.looks, look)}))
        return look

    def unseal(self, test: SealedTest, model: str) -> AllRows:
        if self.find_look(test, model) is None:
            raise PermissionError("The test rows open only for a look that the ledger has recorded.")
        return test.sealed

    def specs_scored_on(self, test: SealedTest, today: Attempt) -> set[Attempt]:
        """The modelling specs that have seen most of these rows, over all of their looks."""
        looks = self.read().looks
        # The first ledgers name no inputs. Those looks count with their spec's next, so an upgrade is free.
        first = {today.spec: today.inputs} | {one.spec: one.inputs for one in reversed(looks) if one.inputs}
        seen: dict[Attempt, set[str]] = {}
        for look in looks:
            seen.setdefault(Attempt(look.spec, look.inputs or first.get(look.spec)), set()).add(look.keys)
        return {attempt for attempt, files in seen.items() if self._cover_most(files, test)}

    def looks_at(self, test: SealedTest) -> list[Look]:
        """Those that each saw most of these rows."""
        looks = self.read().looks
        covering = {keys for keys in {look.keys for look in looks} if self._cover_most({keys}, test)}
        return [look for look in looks if look.keys in covering]

    def _cover_most(self, files: set[str], test: SealedTest) -> bool:
        if test.key_list.digest in files:
            return True
        import pyarrow.compute as pc
        import pyarrow.parquet as pq

        unseen = pq.read_table(test.key_list.path)["key"]
        for digest in files:
            path = self._keys_path(digest)
            if not is_intact(path, digest):
                raise HedgerowError(f"{path} is missing or damaged. Restore it from a backup.")
            unseen = unseen.filter(pc.invert(pc.is_in(unseen, pq.read_table(path)["key"])))
        return bool(len(unseen) < test.rows / 2)

    def _keys_path(self, digest: str) -> Path:
        return self.root / "ledger" / f"{digest}.parquet"
