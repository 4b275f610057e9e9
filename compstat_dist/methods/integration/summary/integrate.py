"""The summary and warnings of `integrate`."""

import math
from collections.abc import Iterator

import numpy as np

from compstat_dist.methods.integration.summary import wording
from compstat_dist.results.elements import wanted_labels
from compstat_dist.results.general_warnings import precision_warnings
from compstat_dist.results.table import Block, describe_estimate
from compstat_dist.stats.tails import FEW_DRAWS, pareto_k
from compstat_dist.store.reader import Snapshot

PLOTS = ("convergence", "forest")
methods_text = wording.integrate
SLOW_WARNINGS = True  # they take a millisecond or more for each element
_INFINITE_VARIANCE = 0.5  # Pareto k
_MANY_DRAWS = 1000  # a variance that is spread over more is not infinite, and needs no fit
_NEGLIGIBLE = 0.1  # of the error
_DISCORD = 6  # errors between a control's mean and the known one


def _labels(snapshot: Snapshot) -> list[str]:
    indices = np.ndindex(tuple(snapshot.result["shape"] or ()))
    return [f"integral[{', '.join(map(str, i))}]" if i else "integral" for i in indices]


def _column(snapshot: Snapshot, name: str) -> np.ndarray:
    return np.array(snapshot.result[name], dtype=float)


def _shapes(snapshot: Snapshot, wanted: np.ndarray) -> np.ndarray:
    """Pareto k of each `wanted` output and then of the weights; NaN until the run has stopped."""
    shapes = np.full(len(wanted), math.nan)
    if names := snapshot.names("tails"):
        tails = np.column_stack([snapshot.read(f"tails/{name}") for name in names]).T
        shapes[wanted] = [pareto_k(tail, snapshot.result["terms"]) for tail in tails[wanted]]
    return shapes


def summary(snapshot: Snapshot, level: float) -> list[Block]:
    result, labels = snapshot.result, _labels(snapshot)
    if not result["draws"]:
        return [Block(labels, {})]
    places = wanted_labels(snapshot, labels)
    wanted = np.zeros(len(result["support"]), bool)
    wanted[places] = wanted[len(labels) :] = True
    shapes = _shapes(snapshot, wanted)
    weights = {"weights_pareto_k": shapes[-1], "ess": result["ess"]} if "ess" in result else {}
    value, error = (_column(snapshot, name)[places] for name in ("value", "error"))
    columns = describe_estimate(value, error, level, result["freedom"]) | {"draws": result["draws"]}
    return [Block([labels[j] for j in places], columns | {"pareto_k": shapes[places]} | weights)]


def warnings(snapshot: Snapshot) -> list[str]:
    if not snapshot.result["draws"]:
        return []
    error = float(_column(snapshot, "error").max())
    return [*_error_warnings(snapshot), *precision_warnings(snapshot, error, "draws")]


def _error_warnings(snapshot: Snapshot) -> Iterator[str]:
    result, labels = snapshot.result, _labels(snapshot)
    draws, outputs = result["draws"], len(labels)
    support, error = _column(snapshot, "support"), _column(snapshot, "error")
    shapes = _shapes(snapshot, support < _MANY_DRAWS)
    constant = _column(snapshot, "span") == 0
    exact = np.array(result["exact"]) & ~constant & np.isfinite(error)
    heavy = (shapes[:outputs] > _INFINITE_VARIANCE) & ~exact

    def named(chosen: np.ndarray) -> str:
        names = [label for label, pick in zip(labels, chosen, strict=True) if pick]
        return ", ".join(names[:5]) + (f" and {len(names) - 5} more" if len(names) > 5 else "")

    missed = _column(snapshot, "missed")
    if (biased := missed > _NEGLIGIBLE * error).any():
        yield (
            "The proposal misses a part of the distribution's support on which the function is "
            f"not zero, so {named(biased)} is biased, by up to about {missed[biased].max():.2g}. "
            "Use a proposal that covers it."
        )
    if constant.any():
        zero = not _column(snapshot, "value")[constant].any()
        yield (
            f"The terms of {named(constant)} were {'zero' if zero else 'the same'} at all "
            f"{draws:,} draws, so the mcse says nothing: a region of probability up to "
            f"{min(1, 3 / draws):.1g} may have been missed. Unless the function is constant, use "
            "a proposal that reaches that region, or more draws."
        )
    if exact.any():
        yield (
            f"The sampling, proposal or controls cancelled all the spread of {named(exact)}, so "
            "the mcse is only rounding. That is right if they integrate the function exactly, but "
            "not if it has a feature that no draw met. If in doubt, compare with plain sampling."
        )
    if heavy.any():
        worst = shapes[:outputs][heavy].max()
        yield (
            f"The terms of {named(heavy)} have a heavy tail (Pareto k = {worst:.2f}), so their "
            f"variance may be infinite{', and the integral too' if worst > 0.9 else ''}. The mcse "
            "and the interval cannot be trusted. Use a proposal with more draws where the function "
            "is large."
        )
    if (few := (support[:outputs] < FEW_DRAWS) & ~(constant | exact | heavy)).any():
        yield (
            f"The mcse of {named(few)} rests on only about {support[:outputs][few].min():.0f} of "
            f"the {draws:,} draws, as when the function is zero (or follows its controls) nearly "
            "everywhere, so it may be far too small. Use more draws, or a proposal that reaches "
            "where the function varies."
        )
    if "ess" in result and shapes[-1] > _INFINITE_VARIANCE:
        yield (
            f"The importance weights have a heavy tail (Pareto k = {shapes[-1]:.2f}, effective "
            f"size {result['ess']:,.0f}), so the estimate and its mcse may both be far off. Use a "
            "proposal with heavier tails than the distribution."
        )
    if len(wrong := np.flatnonzero(_column(snapshot, "discord") > _DISCORD)):
        yield (
            f"The mean of control {wrong[0]} is {result['discord'][wrong[0]]:.3g} standard errors "
            "from the one that was given. A wrong mean biases the integral: check it, and that "
            "the control has a finite variance."
        )
