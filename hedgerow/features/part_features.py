"""Gives the parts of a split their related features, one related table at a time."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from hedgerow.features.aggregates import history_of, with_own_categories
from hedgerow.features.choice import attach
from hedgerow.features.event_table import Events
from hedgerow.schemas.contract import Contract
from hedgerow.schemas.data_spec import DataSpec
from hedgerow.schemas.findings import Finding


class PartFeatures:
    def __init__(self, contract: Contract, rows: pd.DataFrame, parts: Mapping[str, pd.DataFrame]) -> None:
        """`rows` has `_row` and what it `reads`, and each part has its rows' `_key` and `_row`."""
        self.contract = contract
        self.findings: list[Finding] = []
        places = pd.Index(rows["_row"])
        self._parts = {
            name: rows.take(places.get_indexer(part["_row"]))
            .assign(_key=part["_key"].array)
            .reset_index(drop=True)
            for name, part in parts.items()
        }
        self._related: dict[str, dict[str, Any]] = {name: {} for name in parts}

    @staticmethod
    def reads(contract: Contract) -> list[str]:
        """No label is among them."""
        keys = [key for table in contract.related.values() for key in table.key]
        return list(dict.fromkeys([*contract.derived, *keys, *filter(None, [contract.moment])]))

    def add(self, name: str, events: Events, data: DataSpec) -> None:
        attached = attach(name, events, self._parts["train"], self.contract, data)
        self.contract = attached.contract
        self.findings += attached.findings
        # All parts at once, since much of the work is over the events.
        everyone = pd.concat([part[self.reads(self.contract)] for part in self._parts.values()])
        features, _ = history_of(attached.events, everyone, attached.events.table.features)
        ends = np.cumsum([len(part) for part in self._parts.values()])
        for feature, values in features.items():
            for (part, rows), end in zip(self._parts.items(), ends, strict=True):
                self._related[part][feature] = with_own_categories(values[end - len(rows) : end])

    def related(self, part: str) -> pd.DataFrame:
        columns = {
            name: self._related[part][name] for name in self.contract.made if name in self._related[part]
        }
        return pd.DataFrame(columns, self._parts[part].index, copy=False)

    def made(self, part: str) -> pd.DataFrame:
        own = {name: self._parts[part][name] for name in ("_key", "_row", *self.contract.derived)}
        return pd.concat([pd.DataFrame(own), self.related(part)], axis=1)

    def fitted(self) -> pd.DataFrame:
        """The train and validation rows' derived and related columns, in the source's order."""
        sides = [self.made("train"), self.made("validation")]
        order = np.argsort(np.concatenate([side["_row"] for side in sides]))
        columns = {}
        for name in sides[0]:
            values = pd.concat([side[name] for side in sides], ignore_index=True).array.take(order)
            columns[name] = with_own_categories(values)
        return pd.DataFrame(columns, copy=False)
