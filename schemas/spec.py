"""The spec: everything that a user says about a pipeline."""

from contextlib import suppress
from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from hedgerow.schemas.base import SpecPart
from hedgerow.schemas.data_spec import AS_OF, ROW_ID, DataSpec, Query, as_pairs
from hedgerow.schemas.fields import (
    Boundary,
    Choices,
    Duration,
    Months,
    Seed,
    Several,
    Text,
    listed_from,
    named_in,
)
from hedgerow.schemas.findings import ACCEPTABLE, DROPPABLE
from hedgerow.schemas.search_spec import MetricName, SearchSpec

Droppable = Annotated[str, named_in(lambda: DROPPABLE), listed_from(lambda: DROPPABLE)]
Doubt = Annotated[str, named_in(lambda: ACCEPTABLE), listed_from(lambda: ACCEPTABLE)]
Reason = Annotated[Text, Field(pattern=r"\S")]
USUAL_PERIODS = 6
CopiesSetting = Literal["auto", "together", "independent", "near"]


class Oversampled(SpecPart):
    classes: Choices[Text]
    """The classes that were filled up."""
    trace: Literal["repeats", "decimals", "lines"] = "repeats"
    """What gives a made row away: it repeats another, has more decimals, or lies between two others."""
    decimals: dict[Text, Annotated[int, Field(ge=0, le=12)]] = Field(default_factory=dict)
    """With trace: decimals, the most that a real row has, by column."""


class SplitSpec(SpecPart):
    validation: float = Field(default=0.2, ge=0, lt=1)
    """The share of rows on which candidates are compared."""
    test: float = Field(default=0.2, ge=0, lt=1)
    """The share of rows sealed for the final score."""
    seed: Seed = 0
    """Decides which new rows are held out."""
    group: Text | Annotated[tuple[Text, ...], Field(min_length=1)] | None = None
    """Rows that share this column's value, or all of these columns', stay in one part and one fold. With
    `_row` in the list, only neighbouring rows do; with `_rising`, those over which the columns rise."""
    time: Text | None = None
    """A column of dates or whole periods, or _row for the rows' order: the latest rows are the test set."""
    gap: Duration | None = None
    """Rows this close before a time boundary are unused, as in 30d or 6mo. Default: the outcome's window."""
    validation_from: Boundary | None = None
    """With split.time, the first date of the validation period, in place of its share."""
    test_from: Boundary | None = None
    """With split.time, the first date of the test period, in place of its share."""
    column: Text | None = None
    """A column that holds your own split: train, validation or test."""
    copies: CopiesSetting = "auto"
    """Whether rows with the same features stay together: auto, unless chance explains them; near, even
    if they only nearly agree."""
    oversampled: Oversampled | None = None
    """Rows that were made up to fill a class are unused."""

    @field_validator("group")
    @classmethod
    def _one_is_no_list(cls, group: Any) -> Any:
        names = tuple(dict.fromkeys(group)) if isinstance(group, tuple) else (group,)
        if names == ("_row",):
            raise ValueError("_row needs the columns on which a run's rows agree, as in [_row, sex, born].")
        if names == ("_rising",):
            raise ValueError("_rising needs the column that rises over a run's rows, as in [_rising, year].")
        return names[0] if len(names) == 1 else names

    @property
    def grouping(self) -> tuple[str, ...]:
        return (self.group,) if isinstance(self.group, str) else self.group or ()

    @property
    def is_declared(self) -> bool:
        """Whether it says what kind of split to make."""
        return bool(self.group or self.time or self.column)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.validation + self.test >= 1:
            raise ValueError("validation and test leave no rows to train on. Make their sum less than 1.")
        if self.gap and self.time is None:
            raise ValueError("gap needs a date column. Set split.time, or remove gap.")
        if (self.validation_from or self.test_from) and self.time is None:
            raise ValueError("validation_from and test_from need a date column. Set split.time.")
        first, last = self.validation_from, self.test_from
        if first and last and (type(first) is not type(last) or first >= last):  # type: ignore[operator]
            raise ValueError("validation_from must be earlier than test_from.")
        if self.time is not None and self.column is not None:
            raise ValueError("time and column each decide the split. Keep one of them.")
        return self


class AuditSpec(SpecPart):
    drop: Several[Droppable] = ()
    """Flagged rows to leave out of each fit. Held-out rows are never dropped."""
    allow_leaks: dict[Text, Text] = Field(default_factory=dict)
    """Columns that look like leaks but are not, each with your reason."""
    accept: dict[Doubt, Reason] = Field(default_factory=dict)
    """Doubts that you have settled, by kind, each with your reason for the report. It undoes their cures."""
    scoring_rows: str | Query | None = None
    """Rows as they look at prediction. A column that is blank, constant or unlike there is left out."""


class Costs(SpecPart):
    false_positive: float = Field(default=1, gt=0)
    """The cost of predicting the positive class wrongly."""
    false_negative: float = Field(default=1, gt=0)
    """The cost of missing the positive class."""

    @property
    def cutoff(self) -> float:
        """The probability above which predicting the positive class is the cheaper bet."""
        return self.false_positive / (self.false_positive + self.false_negative)


class Points(SpecPart):
    base: float = Field(default=600, ge=-1e6, le=1e6)
    """The points that stand for `odds`."""
    odds: float = Field(default=50, ge=1e-6, le=1e6)
    """How many rows of the other class there are for each positive one, at `base` points."""
    double: float = Field(default=20, ge=1, le=1e6)
    """The points that double those odds."""


class RuleSpec(SpecPart):
    when: Text
    """SQL over one row, as in bankruptcies > 0. It may name ignored columns. A NULL answer is a no."""
    then: Text
    """The class that such a row gets, whatever its score."""
    reason: Reason
    """What `predict` says in its `rule` column."""


class DecisionSpec(SpecPart):
    favourable: Text | None = None
    """The one of two classes that a person would want. Points, adverse reasons and fairness follow it."""
    rules: Several[RuleSpec] = ()
    """Policy rules for two classes. The first that fits a row decides it, before the model."""
    costs: Costs | None = None
    """Prices the errors of two classes, and sets the cut-off unless one is given. Default: equal costs."""
    cutoff: Annotated[float, Field(gt=0, lt=1)] | None = None
    """The positive class is predicted above this probability. Default: from the costs, or one half."""
    cutoff_points: Annotated[int, Field(ge=-1_000_000, le=1_000_000)] | None = None
    """The cut-off in points: a row with at least this many passes."""
    flag_share: Annotated[float, Field(gt=0, lt=1)] | None = None
    """Sets the cut-off so that about this share of rows is predicted positive."""
    points: Points | None = None
    """Adds whole `points` to the predictions of two classes; more are safer. A scorecard always has them."""
    calibrate: bool = False
    """Corrects the predictions by a rising curve that is fitted on held-out rows."""

    @model_validator(mode="after")
    def _one_cutoff(self) -> Self:
        given = [key for key in ("cutoff", "cutoff_points", "flag_share") if getattr(self, key) is not None]
        if len(given) > 1:
            raise ValueError(f"{given[0]} and {given[1]} each set the cut-off. Keep one of them.")
        return self


class Gate(SpecPart):
    min: float | None = None
    """The least value that passes."""
    max: float | None = None
    """The greatest value that passes."""

    @model_validator(mode="after")
    def _bounded(self) -> Self:
        if self.min is None and self.max is None:
            raise ValueError("a gate needs min or max.")
        return self


class ReviewSpec(SpecPart):
    gates: dict[MetricName, Gate] = Field(default_factory=dict)
    """Bounds on validation figures, by metric. A run that breaks one is rejected."""
    promote: Literal["auto", "manual"] = "auto"
    """With manual, a run that passes is scored and reported, and waits for `hedgerow promote`."""


class EvaluateSpec(SpecPart):
    segments: Several[Text | dict[Text, Several[Text]]] = ()
    """Columns, ignored ones too, to break the figures down by. `{age: [25, 50]}` cuts a number up."""
    benchmark: Text | None = None
    """The column with the score or forecast in use today, for comparison. It is never a feature."""
    refit: bool | None = None
    """After the test, fit the winner's settings again on every usable row, and use that model. Default:
    true under a split by time, unless review.promote is manual."""
    backtest: Annotated[int, Field(ge=0, le=24)] = USUAL_PERIODS
    """Under a split by time, the most periods in which the test rows are scored again after retraining."""
    max_specs: Annotated[int, Field(ge=1)] | None = None
    """The most different modelling specs that may be scored on the same test rows. Default: no limit."""


class ServePredict(SpecPart):
    source: str | None = None
    """A path or glob of files for the champion to score. Default, with snapshots: all active today."""
    query: str | None = None
    """In place of source, a SELECT on the spec's database."""
    output: str | None = None
    """The file that the scores go to; {run} stands for the run's id."""
    table: Text | None = None
    """In place of output, a table that hedgerow makes in the database."""
    url_env: str | None = None
    """The environment variable that holds that database's URL. Default: the one under data."""
    keep: Several[Text] = ()
    """Columns to copy from the rows to their scores."""
    cron: str | None = None
    """When to score, as a cron line. Default: after each scheduled run."""

    @model_validator(mode="after")
    def _one_each(self) -> Self:
        if self.source is not None and self.query is not None:
            raise ValueError("source and query each give the rows. Keep one of them.")
        if bool(self.output) == bool(self.table):
            raise ValueError("the scores need one place. Set either output or table.")
        return self


class ServeSpec(SpecPart):
    cron: str | None = None
    """When to run, as a cron line."""
    interval: Duration | None = None
    """How often to run, as in 30s or 1w."""
    timezone: str | None = None
    """The schedule's zone, such as Europe/Paris. Default: UTC."""
    keep: Annotated[int, Field(ge=1)] | None = None
    """Prunes all but this many runs after each scheduled one."""
    predict: ServePredict | None = None
    monitor: bool = False
    """Whether to run `hedgerow monitor` after each scheduled run."""

    @model_validator(mode="after")
    def _one_schedule(self) -> Self:
        if self.cron is not None and self.interval is not None:
            raise ValueError("cron and interval each give a schedule. Keep one of them.")
        if isinstance(self.interval, Months):
            raise ValueError('months differ in length, so interval cannot count them. Set cron: "0 6 1 * *".')
        return self


class TableSpec(SpecPart):
    """The part of a spec that types a table and splits it."""

    data: DataSpec
    split: SplitSpec = SplitSpec()
    benchmark: str | None = None


class Spec(SpecPart):
    format: int = Field(default=1, ge=1, le=1)
    """The version of this format."""
    name: Text = ""
    """Default: the spec's file name."""
    workspace: str = ""
    """The folder or s3://bucket/path of the runs. Default: <spec's file name>.hedgerow, beside it."""
    seed: Seed = 0
    """For the learners; the split has its own."""
    data: DataSpec
    split: SplitSpec = SplitSpec()
    audit: AuditSpec = AuditSpec()
    search: SearchSpec = SearchSpec()
    decision: DecisionSpec = DecisionSpec()
    review: ReviewSpec = ReviewSpec()
    evaluate: EvaluateSpec = EvaluateSpec()
    serve: ServeSpec = ServeSpec()

    @model_validator(mode="before")
    @classmethod
    def _implied(cls, written: Any) -> Any:
        """What follows from `data.outcome`, where the spec does not say otherwise."""
        if not isinstance(written, dict):
            return written
        data, split = written.get("data"), written.get("split") or {}
        if not (isinstance(data, dict) and isinstance(split, dict) and isinstance(data.get("outcome"), dict)):
            return written
        data, split = ({key: one for key, one in part.items() if one is not None} for part in (data, split))
        as_of = data.get("as_of", AS_OF if "snapshots" in data else split.get("time", AS_OF))
        data = {"id": ROW_ID, "as_of": as_of, "outcome_after": data["outcome"].get("within")} | data
        if "column" not in split and ("snapshots" in data or not split.get("group")):
            split = {"time": as_of} | split
        if "snapshots" in data:
            split = {"copies": "independent"} | split
            with suppress(KeyError, TypeError):  # Validation names the fault.
                key = list(as_pairs(data["related"][data["snapshots"]["of"]]["key"])) or None
                split = {"group": key} | split if "time" in split else split
        return written | {"data": data, "split": split}

    @model_validator(mode="after")
    def _scorable(self) -> Self:
        asked = self.serve.predict
        if asked and not (asked.source or asked.query or self.data.snapshots):
            raise ValueError("serve.predict needs rows to score. Set its source or its query.")
        return self

    @model_validator(mode="after")
    def _dated(self) -> Self:
        if self.data.outcome_after and self.data.as_of is None and self.split.time is None:
            raise ValueError("data.outcome_after needs a date to count from. Set data.as_of.")
        if self.data.complete_until and not self.data.outcome_after:
            raise ValueError("data.complete_until needs an outcome's window. Set data.outcome_after.")
        return self

    @property
    def table(self) -> TableSpec:
        """With a name in place of each source, so that equal rows from elsewhere give the same."""
        data = self.data
        related = {
            name: one.model_copy(update={"source": "" if data.is_own_history(name) else name})
            for name, one in data.related.items()
        }
        data = data.model_copy(update={"source": "", "related": related})
        return TableSpec(data=data, split=self.split, benchmark=self.benchmark)

    @property
    def benchmark(self) -> str | None:
        return self.evaluate.benchmark

    @property
    def has_last_fit(self) -> bool:
        by_default = self.split.time is not None and self.review.promote != "manual"
        return by_default if self.evaluate.refit is None else self.evaluate.refit

    def on_dask(self, where: str | None) -> Self:
        return self.model_copy(update={"search": self.search.model_copy(update={"dask": where})})
