"""The length of a round's chains, and their moves' shares and sizes, from the earlier rounds."""

import math

import numpy as np

from compstat_dist.methods.nested.moves import DRIFT, MOVES, Gauge
from compstat_dist.methods.protocol import Rows, State

_MEMORY = 0.05  # the correlation between a chain's ends that its length aims at
_ACCEPTANCE = np.array([0.0, 0.0, 0.25, 0.25, 0.4])
_LEAST_SHARE = 0.03
_GROWTH = 2  # of the steps in a round, so that a passing trouble stays cheap
_FADE = 0.5  # of the tallies, in a round
_SCORE_FADE = 0.85  # of the sum of insertion scores, which so spans about six rounds
_UNMIXED = 2.8  # sds of that sum, which chance reaches in one round of 200
_EASING = 0.97  # of the extra steps, in each round that shows no such sign


def most_steps(size: int) -> int:
    return 100 + 40 * size


def first_tuning(size: int) -> State:
    sizes = np.array([1.0, 1.0, size**-0.5, size**-0.5, 1.0])
    tuning = {"shares": np.array([0.4, 0.15, 0.15, 0.15, 0.15]), "sizes": sizes, "steps": 5 + size}
    blank = {"tried": np.zeros(len(MOVES)), "travel": np.zeros((len(MOVES), size + 1))}
    return tuning | blank | {"stretch": 1.0, "memory": 0.0, "insertion": 0.0, "caution": 1.0}


def retune(
    tuning: State, gauge: Gauge, starts: Rows, ends: Rows, tally: Rows, insertion: float
) -> State:
    """The next tuning. Its `memory` is the largest correlation that this round left, less noise.

    Chains can forget their starts and still miss a part of the prior. The `insertion` scores then
    drift from zero, and `caution` multiplies the steps.
    """
    before, after = (gauge(rows["position"], rows["log_likelihood"]) for rows in (starts, ends))
    before, after = before - before.mean(axis=0), after - after.mean(axis=0)
    variance = np.square([before, after]).mean(axis=(0, 1))
    varies = variance > 1e-12
    unit = 2 * np.where(varies, variance, 1.0)
    correlation = (2 * (before * after).mean(axis=0) / unit)[varies].max(initial=-1.0)
    noise = math.sqrt(2 * math.log(len(unit)) / len(before))
    memory = float(correlation - noise * (1 - correlation**2)) if varies.any() else 1.0

    tried = _FADE * tuning["tried"] + tally["tried"]
    travel = _FADE * tuning["travel"] + np.where(
        varies, tally["travel"] / unit, tally["tried"][:, None]
    )
    rates = (travel + 1e-3) / (tried[:, None] + 1)  # at which each move renews each feature
    shares = _best_shares(rates)
    # Those rates are of single steps. The stretch allows for the chains that stick for longer.
    change = math.log(_MEMORY) / math.log(min(max(memory, 0.01), 0.9))
    most, least = most_steps(len(unit) - 1), _steps_at(float((shares @ rates).min()))
    stretch = max(1.0, min(tuning["stretch"] * min(change, 3.0) ** 0.5, most / least))

    insertion += _SCORE_FADE * tuning["insertion"]
    caution = max(1.0, _EASING * tuning["caution"])
    if abs(insertion) * math.sqrt(1 - _SCORE_FADE**2) > _UNMIXED:
        insertion, caution = insertion / 2, min(_GROWTH * caution, most / least)

    acceptance = (tally["taken"] + 5 * _ACCEPTANCE) / (tally["tried"] + 5)
    sizes = tuning["sizes"] * np.exp(2 * (acceptance - _ACCEPTANCE))
    sizes[DRIFT] = min(sizes[DRIFT], 0.8)
    return {
        "shares": shares,
        "sizes": sizes.clip(1e-6, 1.0),
        "steps": min(math.ceil(caution * stretch * least), most, _GROWTH * tuning["steps"]),
        "tried": tried,
        "travel": travel,
        "stretch": stretch,
        "memory": memory,
        "insertion": insertion,
        "caution": caution,
    }


def _steps_at(rate: float) -> float:
    return math.log(_MEMORY) / math.log1p(-min(rate, 0.9))


def _best_shares(rates: np.ndarray) -> np.ndarray:
    """Those that renew the slowest features soonest: they minimise Σ rate⁻³."""
    spare = 1 - _LEAST_SHARE * len(rates)
    shares = np.full(len(rates), spare / len(rates))
    for _ in range(30):
        shares *= np.sqrt(rates @ ((_LEAST_SHARE + shares) @ rates) ** -4)
        shares *= spare / shares.sum()
    return _LEAST_SHARE + shares
