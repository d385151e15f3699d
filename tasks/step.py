"""What makes a function a step: its arguments are its cache key, and its result is all that it leaves."""

import hashlib
import inspect
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Concatenate, Generic, ParamSpec, TypeVar

from pydantic import BaseModel
from pydantic_core import PydanticSerializationError, to_json

from hedgerow.schemas.base import Record
from hedgerow.schemas.findings import Finding
from hedgerow.schemas.handles import Handle
from hedgerow.workspace.store import Out, Store
from hedgerow.workspace.versions import code_digest, library_versions


class Result(Record):
    findings: tuple[Finding, ...] = ()

    def told(self) -> str:
        """What the step gave, for its state in the Prefect UI."""
        return ""


P = ParamSpec("P")
R = TypeVar("R", bound=Result)
T = TypeVar("T")


@dataclass(frozen=True)
class Aside(Generic[T]):
    """An argument that says where or when a step runs, and so is no part of its key."""

    value: T


Workers = Aside[Callable[..., Iterator[Any]]]
"""Where the partitions of a related table are computed: `itertools.starmap`, or its like on Dask."""


@dataclass(frozen=True)
class Step(Generic[P, R]):
    work: Callable[Concatenate[Out, P], R]
    sees_test_rows: bool = False
    is_cached: bool = True
    is_retried: bool = False
    """Whether a source that does not answer is asked again."""
    is_shown: bool = True
    """False for a mere check, which the record and the UI leave out."""

    @property
    def name(self) -> str:
        return self.work.__name__

    def key(self, *arguments: P.args, **keywords: P.kwargs) -> str:
        given = inspect.signature(self.work).bind(None, *arguments, **keywords)
        given.apply_defaults()
        try:
            said = to_json([self.name, _as_values(given.arguments), code_digest(), library_versions()])
        except PydanticSerializationError as error:
            raise TypeError(f"{self.name} takes only values and handles. {error}") from None
        return hashlib.sha256(said).hexdigest()

    def perform(
        self, store: Store, recall: bool, /, *arguments: P.args, **keywords: P.kwargs
    ) -> tuple[R, bool]:
        """The result, and whether it came from the cache."""
        key, kind = self.key(*arguments, **keywords), inspect.signature(self.work).return_annotation
        if recall and self.is_cached and (known := store.recall(key, kind)) is not None:
            return known, True
        result = self.work(Out(store), *arguments, **keywords)
        if self.is_cached:
            store.remember(key, result)
        return result, False


def step(**options: bool) -> Callable[[Callable[Concatenate[Out, P], R]], Step[P, R]]:
    return lambda work: Step(work, **options)


def handles_in(value: object) -> Iterator[Handle]:
    """However deeply they are wrapped."""
    if isinstance(value, Handle):
        yield value
    elif isinstance(value, BaseModel | Aside | Mapping):
        yield from handles_in(list((value if isinstance(value, Mapping) else vars(value)).values()))
    elif isinstance(value, list | tuple):
        for item in value:
            yield from handles_in(item)


def _as_values(value: object) -> Any:
    """A file counts by its content, and not by where it lies."""
    if isinstance(value, Handle):
        return value.digest
    if isinstance(value, Aside):
        return None
    if isinstance(value, Path):
        raise TypeError("A step takes only values and handles, since a path's file can change.")
    if isinstance(value, BaseModel):
        return {name: _as_values(field) for name, field in value}
    if isinstance(value, Mapping):
        return [[name, _as_values(item)] for name, item in value.items()]
    if isinstance(value, list | tuple):
        return [_as_values(item) for item in value]
    return value
