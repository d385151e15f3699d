"""Learning-rate schedules. Their settings, and their rates step for step, are PyTorch's.

A setting left as None is fitted to the length of the run.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import BeforeValidator, Field, TypeAdapter, ValidationError

from hedgerow.text import did_you_mean

Count = Annotated[int, Field(ge=0, le=10**9)]
Length = Annotated[int, Field(ge=1, le=10**9)]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]
NotNegative = Annotated[float, Field(ge=0, allow_inf_nan=False)]
Factor = Annotated[float, Field(gt=0, le=1)]
Share = Annotated[float, Field(ge=0, le=1)]
Milestones = Annotated[list[Count], BeforeValidator(lambda v: v if isinstance(v, list | tuple) else [v])]


@dataclass(frozen=True)
class Schedule(ABC):
    """The rate at each step of a run of `steps`, which starts from or peaks at `rate`."""

    rate: float
    steps: int

    @abstractmethod
    def __call__(self, step: int, losses: Sequence[float] = ()) -> float:
        """The rate for `step`, counted from 0, given the loss after each earlier step."""

    def _part(self, share: float) -> int:
        return max(1, round(share * self.steps))


def _straight(start: float, end: float, progress: float) -> float:
    return start + (end - start) * min(progress, 1.0)


def _half_wave(start: float, end: float, progress: float) -> float:
    return end + (start - end) * (1 + math.cos(math.pi * progress)) / 2


@dataclass(frozen=True)
class Constant(Schedule):
    """``rate``, times `factor` for the first `total_iters` steps."""

    factor: Factor = 1.0
    total_iters: Length | None = None

    def __call__(self, step: int, losses: Sequence[float] = ()) -> float:
        return self.rate * (self.factor if step < (self.total_iters or self.steps) else 1.0)


@dataclass(frozen=True)
class Step(Schedule):
    """``rate * gamma ** (step // step_size)``.

    >>> Step(rate=0.2, steps=30, step_size=10, gamma=0.5)(10)
    0.1
    """

    step_size: Length | None = None
    gamma: Factor = 0.3

    def __call__(self, step: int, losses: Sequence[float] = ()) -> float:
        return self.rate * self.gamma ** (step // (self.step_size or self._part(0.25)))


@dataclass(frozen=True)
class MultiStep(Schedule):
    """``rate``, times `gamma` for each milestone reached."""

    milestones: Milestones | None = None
    gamma: Factor = 0.1

    def __call__(self, step: int, losses: Sequence[float] = ()) -> float:
        milestones = [self._part(0.5), self._part(0.75)] if self.milestones is None else self.milestones
        return self.rate * self.gamma ** sum(step >= milestone for milestone in milestones)


@dataclass(frozen=True)
class Exponential(Schedule):
    """``rate * gamma ** step``."""

    gamma: Factor | None = None

    def __call__(self, step: int, losses: Sequence[float] = ()) -> float:
        return self.rate * math.pow(self.gamma or math.pow(0.01, 1 / self.steps), step)


@dataclass(frozen=True)
class Linear(Schedule):
    """A straight line from ``rate * start_factor`` to ``rate * end_factor``, level after `total_iters`."""

    start_factor: Factor = 1.0
    end_factor: Share = 0.01
    total_iters: Length | None = None

    def __call__(self, step: int, losses: Sequence[float] = ()) -> float:
        progress = step / (self.total_iters or self.steps)
        return self.rate * _straight(self.start_factor, self.end_factor, progress)


@dataclass(frozen=True)
class Warmup(Linear):
    """A line that rises to ``rate`` early in the run."""

    start_factor: Factor = 0.1
    end_factor: Share = 1.0

    def __call__(self, step: int, losses: Sequence[float] = ()) -> float:
        progress = step / (self.total_iters or self._part(0.1))
        return self.rate * _straight(self.start_factor, self.end_factor, progress)


@dataclass(frozen=True)
class Rising(Linear):
    """A line that rises to ``rate`` over the whole run, from 0.3 to 1.7 times its mean.

    In boosting, the first trees each change the model most, and the late ones need long steps to matter.
    """

    start_factor: Factor = 0.3 / 1.7
    end_factor: Share = 1.0


@dataclass(frozen=True)
class Polynomial(Schedule):
    """``rate * (1 - step / total_iters) ** power``, and then 0."""

    total_iters: Length | None = None
    power: Positive = 2.0

    def __call__(self, step: int, losses: Sequence[float] = ()) -> float:
        return self.rate * math.pow(_straight(1, 0, step / (self.total_iters or self.steps)), self.power)


@dataclass(frozen=True)
class Cosine(Schedule):
    """Half a cosine wave from ``rate`` down to `eta_min` at step `T_max`."""

    T_max: Length | None = None
    eta_min: NotNegative = 0.0

    def __call__(self, step: int, losses: Sequence[float] = ()) -> float:
        return _half_wave(self.rate, self.eta_min, step / (self.T_max or self.steps))


@dataclass(frozen=True)
class CosineRestarts(Schedule):
    """Cosine decays of `T_0` steps, each `T_mult` times as long as the last."""

    T_0: Length | None = None
    T_mult: Length = 2
    eta_min: NotNegative = 0.0

    def __call__(self, step: int, losses: Sequence[float] = ()) -> float:
        # Three decays by default, rounded up so that the run does not end just after a restart.
        length = self.T_0 or math.ceil(self.steps / (1 + self.T_mult + self.T_mult**2))
        if self.T_mult == 1:
            step %= length
        while step >= length:
            step, length = step - length, length * self.T_mult
        return _half_wave(self.rate, self.eta_min, step / length)


@dataclass(frozen=True)
class Cyclic(Schedule):
    """Triangles between `base_lr` and `max_lr`, which halve each cycle or shrink by `gamma` each step."""

    base_lr: NotNegative | None = None
    max_lr: Positive | None = None
    step_size_up: Length | None = None
    step_size_down: Length | None = None
    mode: Literal["triangular", "triangular2", "exp_range"] = "triangular"
    gamma: Factor = 1.0

    def __call__(self, step: int, losses: Sequence[float] = ()) -> float:
        peak = self.max_lr or self.rate
        base = peak / 10 if self.base_lr is None else self.base_lr
        up = self.step_size_up or self._part(1 / 8)
        down = self.step_size_down or up
        cycle, place = divmod(step, up + down)
        height = {"triangular": 1.0, "triangular2": 0.5**cycle, "exp_range": self.gamma**step}[self.mode]
        return _straight(base, peak, height * min(place / up, (up + down - place) / down))


@dataclass(frozen=True)
class OneCycle(Schedule):
    """Up from ``max_lr / div_factor`` to `max_lr`, then down to the start over `final_div_factor`."""

    max_lr: Positive | None = None
    total_steps: Length | None = None
    pct_start: Annotated[float, Field(ge=0, lt=1)] = 0.3
    anneal_strategy: Literal["cos", "linear"] = "cos"
    div_factor: Annotated[Positive, Field(ge=1)] = 25.0
    final_div_factor: Annotated[Positive, Field(ge=1)] = 1e4

    def __call__(self, step: int, losses: Sequence[float] = ()) -> float:
        peak, total = self.max_lr or self.rate, self.total_steps or self.steps
        move = _half_wave if self.anneal_strategy == "cos" else _straight
        start, top = peak / self.div_factor, self.pct_start * total - 1
        if total == 1:
            return peak
        if step < top:
            return move(start, peak, step / top)
        return move(peak, start / self.final_div_factor, min((step - top) / (total - 1 - top), 1.0))


class _Watch(NamedTuple):
    """Where reduce-on-plateau stands after `losses`."""

    losses: list[float]
    rate: float
    best: float = math.inf
    stalled: int = 0
    resting: int = 0


@dataclass(frozen=True)
class Plateau(Schedule):
    """``rate``, times `factor` whenever the loss has not fallen for more than `patience` steps."""

    factor: Annotated[float, Field(gt=0, lt=1)] = 0.5
    patience: Count | None = None
    threshold: Share = 1e-4
    cooldown: Count = 0
    min_lr: NotNegative = 0.0
    _last: dict[str, _Watch] = field(default_factory=dict, init=False, repr=False, compare=False)

    def __call__(self, step: int, losses: Sequence[float] = ()) -> float:
        told = list(losses[:step])
        # Going on from the last call saves replaying a long run at every step.
        watch = self._last.get("watch")
        if watch is None or told[: len(watch.losses)] != watch.losses:
            watch = _Watch([], self.rate)
        seen, rate, best, stalled, resting = watch
        patience = min(self._part(0.05), 10) if self.patience is None else self.patience
        for loss in told[len(seen) :]:
            best, stalled = (loss, 0) if loss < best * (1 - self.threshold) else (best, stalled + 1)
            if resting:
                resting, stalled = resting - 1, 0
            if stalled > patience:
                lowered = max(rate * self.factor, self.min_lr)
                # As in PyTorch, a cut too small to matter is skipped, so the rate never reaches 0.
                rate, resting, stalled = lowered if rate - lowered > 1e-8 else rate, self.cooldown, 0
        self._last["watch"] = _Watch(told, rate, best, stalled, resting)
        return rate


@dataclass(frozen=True)
class InverseTime(Schedule):
    """``rate / (1 + decay * step)``.

    >>> InverseTime(rate=0.2, steps=30, decay=0.1)(10)
    0.1
    """

    decay: Positive | None = None

    def __call__(self, step: int, losses: Sequence[float] = ()) -> float:
        return self.rate / (1 + (self.decay or 9 / self.steps) * step)


SCHEDULES: dict[str, type[Schedule]] = {
    "constant": Constant,
    "step": Step,
    "multi_step": MultiStep,
    "exponential": Exponential,
    "linear": Linear,
    "warmup": Warmup,
    "rising": Rising,
    "polynomial": Polynomial,
    "cosine": Cosine,
    "cosine_restarts": CosineRestarts,
    "cyclic": Cyclic,
    "one_cycle": OneCycle,
    "plateau": Plateau,
    "inverse_time": InverseTime,
}


def checked_schedule(written: str | dict[str, Any]) -> str | dict[str, Any]:
    """A schedule's name, or its `kind` and settings with their values converted from text.

    >>> checked_schedule({"kind": "step", "step_size": "10"})
    {'kind': 'step', 'step_size': 10}
    """
    kind, settings = _parts(written)
    if kind not in SCHEDULES:
        raise ValueError(f'"{kind}" is not a schedule. {did_you_mean(kind, SCHEDULES)}')
    own = fields(SCHEDULES[kind])[len(fields(Schedule)) :]
    known: dict[str, Any] = {setting.name: setting.type for setting in own if setting.init}
    for name, value in settings.items():
        if name not in known:
            raise ValueError(f'the {kind} schedule has no setting "{name}". {did_you_mean(str(name), known)}')
        try:
            settings[name] = TypeAdapter(known[name]).validate_python(value)
        except ValidationError as error:
            advice = error.errors()[0]["msg"].replace("Input", "It")
            raise ValueError(f'{name} of the {kind} schedule is "{value}". {advice}.') from None
    return kind if isinstance(written, str) else {"kind": kind, **settings}


def build_schedule(written: str | dict[str, Any], rate: float, steps: int) -> Schedule:
    """The schedule for a run of `steps`.

    >>> build_schedule("cosine", rate=0.2, steps=10)(5)
    0.1
    """
    kind, settings = _parts(checked_schedule(written))
    return SCHEDULES[kind](rate, steps, **settings)


def rates_of(written: str | dict[str, Any], rate: float, steps: int) -> list[float]:
    """Each step's rate, if the loss never stalls.

    >>> rates_of("step", rate=1, steps=2)
    [1.0, 0.3]
    """
    return list(map(build_schedule(written, rate, steps), range(steps)))


def schedule_name(written: str | dict[str, Any]) -> str:
    """A short label.

    >>> schedule_name({"kind": "step", "step_size": 10, "gamma": 0.5})
    'step(gamma=0.5, step_size=10)'
    """
    kind, settings = _parts(written)
    listed = ", ".join(f"{name}={value}" for name, value in sorted(settings.items()))
    return f"{kind}({listed})" if listed else kind


def _parts(written: str | dict[str, Any]) -> tuple[str, dict[str, Any]]:
    if isinstance(written, str):
        return written, {}
    settings = dict(written)
    if "kind" not in settings:
        raise ValueError("a schedule with settings needs its kind, as in {kind: step, step_size: 10}.")
    return str(settings.pop("kind")), settings
