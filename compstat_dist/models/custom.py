"""A prior that the user wrote: any object with `logpdf`, `rvs` and `support`.

Trial calls find how the object is to be called, and check that its parts agree.
"""

import math
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np

from compstat_dist.errors import InputError, UserCodeError, warn
from compstat_dist.models.calls import show, user_error
from compstat_dist.models.numbers import numbers
from compstat_dist.models.priors import Parameter

_PARTS = ("logpdf", "rvs", "support")
_TRIAL_DRAWS, _TRIAL_VALUES, _FEWEST_DRAWS = 1000, 2**17, 11
_LOG_MASS_ERROR = 0.3  # over six standard errors of its estimate from `_TRIAL_DRAWS`


def is_custom(given: Any) -> bool:
    """Whether it has a `support`, and is none of SciPy's distributions, old or new."""
    from scipy.stats import rv_continuous, rv_discrete

    scipys = isinstance(getattr(given, "dist", given), rv_continuous | rv_discrete)
    new_style = callable(getattr(given, "support", None)) and hasattr(given, "sample")
    return hasattr(given, "support") and not (scipys or new_style or isinstance(given, type))


class CustomParameter(Parameter):
    """Its `distribution` is the user's object. If it is `joint`, `logpdf` is of whole draws.

    One that is `like` another, as a dependent prior's are, is called in that one's way, untried.
    """

    def __init__(self, name: str, distribution: Any, like: "CustomParameter | None" = None) -> None:
        self.name, self.distribution = name, distribution
        if missing := [part for part in _PARTS if not hasattr(distribution, part)]:
            hint = " For a discrete prior, use stats.rv_discrete." * hasattr(distribution, "logpmf")
            raise self._refusal(f"needs logpdf, rvs and support, but lacks {missing[0]}.{hint}")
        self._bounds = self._checked_support()
        self.joint: bool = like.joint if like else False
        self._batched: bool = like._batched if like else True  # whether logpdf takes many draws
        self._sized_in_full: bool = like._sized_in_full if like else False
        self.shape = like.shape if like else self._find_shape()
        super().__init__(name, distribution)
        if like is None:
            self._try_out()

    def _refusal(self, fault: str) -> InputError:
        kind = type(self.distribution).__name__
        return InputError(f"prior: the {kind} of {self.name!r} {fault}")

    def _call(self, part: str, function: Callable[..., Any], **inputs: Any) -> Any:
        try:
            return function()
        except Exception as error:
            raise user_error(f"{part} of the prior of {self.name}", error, inputs) from error

    def _checked_support(self) -> list[np.ndarray]:
        given = self.distribution.support
        given = self._call("support", given) if callable(given) else given
        with suppress(TypeError, ValueError):
            lower, upper = map(numbers, given)
            if lower is not None and upper is not None:
                return list(np.broadcast_arrays(lower, upper))
        raise self._refusal(
            "must have the support (lower, upper), two numbers or arrays that may be infinite, "
            f"not {repr(given)[:80]}."
        )

    def _support(self) -> tuple[Any, Any]:
        lower, upper = (np.broadcast_to(bound, self.shape) for bound in self._bounds)
        return lower, upper

    def _rvs(self, size: Any, rng: np.random.Generator) -> np.ndarray:
        found = self._call(
            "rvs(size=, random_state=)",
            lambda: self.distribution.rvs(size=size, random_state=rng),
            size=size,
        )
        if (values := numbers(found)) is None:
            raise self._refusal(f"returned {repr(found)[:80]} from rvs, and not numbers.")
        return values

    def _find_shape(self) -> tuple[int, ...]:
        """A multivariate `rvs` takes a count; a univariate one with array bounds, a whole shape."""
        own = self._bounds[0].shape
        count = next(n for n in range(2, len(own) + 3) if n not in own)
        shape, rng = None, np.random.default_rng(0)
        try:
            shape = self._rvs(count, rng).shape
        except UserCodeError:
            if not own:
                raise
        with suppress(ValueError):
            if shape and shape[0] == count and np.broadcast_shapes(shape[1:], own) == shape[1:]:
                return shape[1:]
        try:
            if own and self._rvs((count, *own), rng).shape == (count, *own):
                self._sized_in_full = True
                return own
        except UserCodeError:
            if shape is None:
                raise
        raise self._refusal(
            f"returned shape {shape} from rvs(size={count}). It must return that many draws along "
            f"the first axis, each of a shape that its support's, {own}, broadcasts to."
        )

    def _draw(self, count: int, rng: np.random.Generator) -> np.ndarray:
        shape = count, *self.shape
        values = self._rvs(shape if self._sized_in_full else count, rng)
        if values.shape != shape and not (count == 1 and values.size == self.size):
            raise self._refusal(f"returned shape {values.shape} from rvs, in place of {shape}.")
        values = values.reshape(shape).copy()
        if (outside := ~((self.lower <= values) & (values <= self.upper))).any():
            raise self._refusal(f"drew {values[outside][0]:g}, which is outside its support.")
        return values

    def _try_out(self) -> None:
        count = int(np.clip(_TRIAL_VALUES // self.size, _FEWEST_DRAWS, _TRIAL_DRAWS))
        while count in self.shape:  # so that no axis of a result can be mistaken for the batch's
            count += 1
        draws, again = (self.sample(count, np.random.default_rng(0)) for _ in range(2))
        if not np.array_equal(draws, again):
            raise self._refusal(
                "gave other draws for the same seed. rvs must draw from its random_state alone, "
                "which is a NumPy Generator."
            )
        self._find_convention(draws)
        if (bad := ~np.isfinite(found := self.logpdf(draws))).any():
            draw = draws[np.argwhere(bad)[0, 0]]
            raise self._refusal(
                f"has a logpdf of {found[bad][0]} at its own draw {show({self.name: draw})}."
            )
        low, self.loc, high = np.quantile(draws, [0.25, 0.5, 0.75], axis=0)
        self.scale = np.where(high > low, high - low, 1.0)
        if count >= _TRIAL_DRAWS and not self.joint:
            self._check_mass(np.sort(draws, axis=0))

    def _find_convention(self, draws: np.ndarray) -> None:
        """Whether `logpdf` takes a batch, and whether it gives a value an element or a draw."""
        with suppress(UserCodeError, InputError):
            if (shape := self._logpdf_of(draws).shape) in (draws.shape, draws.shape[:1]):
                self.joint = shape != draws.shape
                return
        self._batched = False
        if (shape := self._logpdf_of(draws[0]).shape) not in (self.shape, ()):
            raise self._refusal(
                f"returned shape {shape} from logpdf, for a draw of shape {self.shape}. It must "
                "return one number for each draw, or one for each element."
            )
        self.joint = shape != self.shape

    def _check_mass(self, ordered: np.ndarray) -> None:
        """The mass between neighbouring draws is exponential, with a median of log 2 / count."""
        gaps = np.diff(ordered, axis=0)
        with np.errstate(all="ignore"):
            logs = self.logpdf(ordered[1:] - gaps / 2) + np.log(len(ordered) * gaps / math.log(2))
        masses = np.median(logs, axis=0)[(gaps == 0).mean(axis=0) < 0.01]
        if len(wrong := masses[abs(masses) > _LOG_MASS_ERROR]):
            warn(
                f"The logpdf of the prior of {self.name!r} is not the density of its rvs: it is "
                f"typically off by {wrong[0]:.2g}. Normalise it, and check that both have the same "
                "distribution, or else evidence and the methods that draw from the prior are wrong."
            )

    def _logpdf_of(self, x: Any) -> np.ndarray:
        given = x.copy() if x.ndim else float(x)
        with np.errstate(all="ignore"):
            found = self._call("logpdf", lambda: self.distribution.logpdf(given), x=x)
        if (values := numbers(found)) is None:
            raise self._refusal(f"returned {repr(found)[:80]} from logpdf, and not numbers.")
        return values

    def logpdf(self, x: Any) -> np.ndarray:
        """For any leading axes. The user's is called only inside the support."""
        leading, each = np.shape(x)[: np.ndim(x) - len(self.shape)], self.shape * (not self.joint)
        draws = np.reshape(x, (-1, *self.shape))
        inside = ((self.lower < draws) & (draws < self.upper)).reshape(-1, self.size).all(axis=1)
        found = np.full((len(draws), *each), -np.inf)
        if self._batched and inside.any():
            found[inside] = self._shaped(self._logpdf_of(draws[inside]), (inside.sum(), *each))
        for row in () if self._batched else np.flatnonzero(inside):
            try:
                found[row] = self._shaped(self._logpdf_of(draws[row]), each)
            except UserCodeError as error:  # as where `math.exp` overflows, far out in a tail
                if not isinstance(error.__cause__, ArithmeticError):
                    raise
        return found.reshape((*leading, *each))

    def _shaped(self, values: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
        if values.size != math.prod(shape):
            wanted = tuple(map(int, shape))
            raise self._refusal(f"returned shape {values.shape} from logpdf, in place of {wanted}.")
        return values.reshape(shape)
