"""The length of a round's chains, and their moves' shares and sizes, from the earlier rounds."""

import math

import numpy as np

from compstat_dist.methods.nested.moves import MOVES, PCN, MoveTally
from compstat_dist.records import record

_CORRELATION = 0.05  # the correlation between a chain's ends that its length aims at
_ACCEPTANCE = np.array([0.0, 0.0, 0.25, 0.25, 0.4])  # aimed at, by the moves that have a size
_LEAST_SHARE = 0.03  # so that every move goes on being measured
_GROWTH = 2  # of the steps in a round, so that a passing trouble stays cheap
_FADE = 0.5  # of the tallies, in a round
_SCORE_FADE = 0.85  # of the sum of insertion scores, which so spans about six rounds
_UNMIXED = 2.8  # sds of that sum, which chance reaches in one round of 200
_EASING = 0.97  # of the extra steps, in each round that shows no such sign


def most_steps(size: int) -> int:
    return 100 + 40 * size


@record
class ChainTuning:
    shares: np.ndarray  # by move, as in `Proposals`
    sizes: np.ndarray
    steps: int
    tried: np.ndarray  # fading sums of the tallies
    travel: np.ndarray
    stretch: float = 1.0  # of the steps that single moves suggest, for chains that stick
    correlation: float = 0.0  # the largest that the last round left, less noise
    insertion: float = 0.0  # a fading sum of the insertion scores
    caution: float = 1.0  # a further factor on the steps, while those drift from zero


def first_tuning(size: int) -> ChainTuning:
    shares = np.array([0.4, 0.15, 0.15, 0.15, 0.15])
    sizes = np.array([1, 1, size**-0.5, size**-0.5, 1])
    return ChainTuning(
        shares, sizes, 5 + size, np.zeros(len(MOVES)), np.zeros((len(MOVES), size + 1))
    )


def retune(
    tuning: ChainTuning, before: np.ndarray, after: np.ndarray, tally: MoveTally, insertion: float
) -> ChainTuning:
    """The next tuning, from the chains' features `before` and `after` a round.

    Chains can forget their starts and still miss a part of the prior; the `insertion` score sees
    it.
    """
    before, after = before - before.mean(axis=0), after - after.mean(axis=0)
    variance = np.square([before, after]).mean(axis=(0, 1))
    varies = variance > 1e-12
    unit = 2 * np.where(varies, variance, 1.0)
    correlation = (2 * (before * after).mean(axis=0) / unit)[varies].max(initial=-1.0)
    noise = math.sqrt(2 * math.log(len(unit)) / len(before))
    left = float(correlation - noise * (1 - correlation**2)) if varies.any() else 1.0

    tried = _FADE * tuning.tried + tally.tried
    travel = _FADE * tuning.travel + np.where(varies, tally.travel / unit, tally.tried[:, None])
    rates = (travel + 1e-3) / (tried[:, None] + 1)  # at which each move renews each feature
    shares = _best_shares(rates)
    # Those rates are of single steps. The stretch allows for the chains that stick for longer.
    change = math.log(_CORRELATION) / math.log(min(max(left, 0.01), 0.9))
    most, least = most_steps(len(unit) - 1), _steps_at(float((shares @ rates).min()))
    stretch = max(1.0, min(tuning.stretch * min(change, 3.0) ** 0.5, most / least))

    insertion += _SCORE_FADE * tuning.insertion
    caution = max(1.0, _EASING * tuning.caution)
    if abs(insertion) * math.sqrt(1 - _SCORE_FADE**2) > _UNMIXED:
        insertion, caution = insertion / 2, min(_GROWTH * caution, most / least)

    acceptance = (tally.taken + 5 * _ACCEPTANCE) / (tally.tried + 5)
    sizes = tuning.sizes * np.exp(2 * (acceptance - _ACCEPTANCE))
    sizes[PCN] = min(sizes[PCN], 0.8)
    steps = min(math.ceil(caution * stretch * least), most, _GROWTH * tuning.steps)
    sizes = sizes.clip(1e-6, 1.0)
    return ChainTuning(shares, sizes, steps, tried, travel, stretch, left, insertion, caution)


def _steps_at(rate: float) -> float:
    return math.log(_CORRELATION) / math.log1p(-min(rate, 0.9))


def _best_shares(rates: np.ndarray) -> np.ndarray:
    """Those that renew the slowest features soonest: they minimise Σ rate⁻³."""
    spare = 1 - _LEAST_SHARE * len(rates)
    shares = np.full(len(rates), spare / len(rates))
    for _ in range(30):
        shares *= np.sqrt(rates @ ((_LEAST_SHARE + shares) @ rates) ** -4)
        shares *= spare / shares.sum()
    return _LEAST_SHARE + shares
