"""A parameter whose prior is a function of the parameters before it."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, cast

import numpy as np

from compstat_dist.errors import InputError
from compstat_dist.models.angles import circle_of
from compstat_dist.models.calls import Theta, WatchedTheta, copied, show, user_error
from compstat_dist.models.custom import CustomParameter, is_custom
from compstat_dist.models.fixed import FixedValues
from compstat_dist.models.joint import JointParameter, is_joint
from compstat_dist.models.priors import Parameter
from compstat_dist.models.stand_ins import QUICK_GENERATORS, call_with

Unconditional = Parameter | JointParameter


def parameter_of(name: str, distribution: Any, like: Unconditional | None = None) -> Unconditional:
    """The checked prior. One of the user's own is not tried out if it is `like` an earlier one."""
    if is_custom(distribution):
        known = isinstance(like, CustomParameter) and type(like.distribution) is type(distribution)
        return CustomParameter(name, distribution, cast(CustomParameter, like) if known else None)
    return (JointParameter if is_joint(distribution) else Parameter)(name, distribution)


def is_dependent(given: Any) -> bool:
    return callable(given) and not isinstance(given, type) and not hasattr(given, "rvs")


class DependentParameter:
    """A prior that depends on earlier parameters. `trials` of those fix its shape and kind.

    `parents` are those that the function read in the trials, and `fixed_parents` the same among
    the `fixed` values, all of which it is given. `lower` and `upper` are infinite.
    """

    # Set on an instance only where something is fixed, since stored fingerprints count attributes.
    fixed = FixedValues({})
    fixed_parents: Sequence[str] = ()

    def __init__(
        self, name: str, function: Callable[[Theta], Any], trials: list[Theta], fixed: FixedValues
    ) -> None:
        self.name, self.function, self.identity = name, function, function
        if fixed.values:
            self.fixed = fixed
        self._quick = False  # whether the function may be called with `QUICK_GENERATORS`
        read: set[str] = set()
        self.example = self._build(WatchedTheta(copied(trials[0]), read))
        if circle_of(self.example):
            raise InputError(
                f"prior: the function of {name!r} returns cs.Circular, whose bounds cannot depend "
                "on other parameters. Give it directly, and scale the angle where it is used."
            )
        self.shape, self.size = self.example.shape, self.example.size
        self.discrete = self.example.discrete
        self.lower, self.upper = np.full(self.shape, -np.inf), np.full(self.shape, np.inf)
        priors = [self.example]
        priors += [self.given(WatchedTheta(copied(theta), read)) for theta in trials[1:]]
        self.proper = all(prior.proper for prior in priors)
        if fixed.values:
            self.fixed_parents = [name for name in fixed.values if name in read]
        self.parents = [name for name in trials[0] if name in read or not read]
        self._quick = all(map(self._is_quick_at, trials, priors))

    def given(self, theta: Theta) -> Unconditional:
        """The prior at `theta`, which holds one value of each earlier parameter."""
        return self._alike(self._build(theta, self.example), theta)

    def wherever(self, theta: Theta) -> Unconditional | None:
        """The same, or None where `theta` is so extreme that it overflows or degenerates."""
        try:
            distribution = self._call(theta)
        except (OverflowError, np.linalg.LinAlgError, InputError):  # the last from `LKJ`
            return None
        except Exception as error:
            raise self._failed(error, theta) from None
        try:
            prior = parameter_of(self.name, distribution, self.example)
        except InputError:
            if hasattr(distribution, "support") or hasattr(distribution, "lower"):
                return None
            raise
        return self._alike(prior, theta)

    def _call(self, theta: Theta) -> Any:
        theta = self.fixed.added_to(theta)
        if self._quick:
            with suppress(Exception):  # the function itself then answers, or raises its own error
                return call_with(QUICK_GENERATORS, self.function, copied(theta))
        return self.function(theta if isinstance(theta, WatchedTheta) else copied(theta))

    def _is_quick_at(self, theta: Theta, real: Unconditional) -> bool:
        """Whether stand-ins for SciPy's generators give the `real` prior."""
        if not isinstance(real, Parameter) or real.family is None:
            return False
        try:
            whole = self.fixed.added_to(copied(theta))
            quick = Parameter(self.name, call_with(QUICK_GENERATORS, self.function, whole))
        except Exception:
            return False
        ours, theirs = ((p.loc, p.scale, *p.shapes) for p in (quick, real))
        return quick.family == real.family and all(map(np.array_equal, ours, theirs))

    def _build(self, theta: Theta, like: Unconditional | None = None) -> Unconditional:
        try:
            distribution = self._call(theta)
        except Exception as error:
            raise self._failed(error, theta) from None
        try:
            return parameter_of(self.name, distribution, like)
        except InputError as error:
            raise InputError(f"{error} Its function was given {show(theta)}.") from None

    def _failed(self, error: Exception, theta: Theta) -> Exception:
        theta = self.fixed.added_to(theta)
        if isinstance(error, KeyError) and error.args and str(error.args[0]) not in theta:
            return InputError(
                f"prior: the function of {self.name!r} asked for {error.args[0]!r}, but it gets "
                f"only the parameters listed before it: {', '.join(theta) or 'none'}."
            )
        return user_error(f"prior of {self.name}", error, theta)

    def _alike(self, prior: Unconditional, theta: Theta) -> Unconditional:
        if _kind(prior) != _kind(self.example):
            raise InputError(
                f"prior: the function of {self.name!r} must always return the same kind of "
                f"distribution, but gave {_kind(prior)} for {show(theta)}, and "
                f"{_kind(self.example)} before."
            )
        return prior


def _kind(prior: Unconditional) -> str:
    plain = "discrete" if prior.discrete else "continuous"
    return f"a {prior.family if isinstance(prior, JointParameter) else plain} one {prior.shape}"
