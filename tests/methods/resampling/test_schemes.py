"""The compiled resamplers are uniform. Each χ² test has a false alarm rate of 1 in 10,000."""

import itertools
import math

import numpy as np
import pytest
from scipy import stats

from compstat_dist.methods.resampling import index_kernels
from compstat_dist.methods.resampling.schemes import (
    Deletions,
    EverySplit,
    Shuffle,
    WithReplacement,
    count_splits,
)


def is_uniform(outcomes, possible):
    counts = np.unique(outcomes, axis=0, return_counts=True)[1]
    return len(counts) == possible and stats.chisquare(counts).pvalue > 1e-4


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_every_lane_is_numpys_sfc64(rng):
    state, _ = index_kernels.generators(rng)
    rows = state.reshape(5, -1)
    peers = [np.random.SFC64() for _ in rows.T]
    for peer, words in zip(peers, rows[:4].T, strict=True):
        peer.state = peer.state | {"state": {"state": words.copy()}}
    for _ in range(10):
        index_kernels.step(state)
        assert rows[4].tolist() == [peer.random_raw() for peer in peers]


def test_whole_resamples_of_two_samples_are_uniform(rng):
    picks = WithReplacement([3, 2]).pick(0, 50_000, rng)
    assert is_uniform(picks.table, 3**3 * 2**2)
    assert picks.table.max(axis=0).tolist() == [2, 2, 2, 1, 1]


@pytest.mark.parametrize("lag", [1, 2, 128])
def test_draws_from_a_long_sample_are_uniform_and_independent(rng, lag):
    table = WithReplacement([1000]).pick(0, 400, rng).table
    assert is_uniform(table.ravel(), 1000)
    firsts, seconds = (
        table.ravel()[: len(table.ravel()) // 256 * 256].reshape(-1, 2, lag).swapaxes(0, 1)
    )
    assert is_uniform((firsts // 50 * 20 + seconds // 50).ravel(), 400)


def test_rejection_removes_the_bias_of_a_large_bound(rng):
    bound = 3 * 2**29  # without rejection, the residues mod 3 have chances 3/8, 3/8 and 2/8
    table = np.empty((10, 3000), np.uint32)
    index_kernels.draw(*index_kernels.generators(rng), bound, table, 0, 3000)
    assert table.max() < bound
    assert is_uniform(table.ravel() % 3, 3)
    unrejected = rng.integers(2**32, size=table.size) * bound >> 32
    assert not is_uniform(unrejected % 3, 3)


def test_every_order_is_equally_likely(rng):
    assert is_uniform(Shuffle([2, 3], symmetric=False).pick(0, 50_000, rng).table, 120)


@pytest.mark.parametrize("sizes", [(2, 4), (4, 2), (2, 3, 1)])
def test_every_split_is_equally_likely_with_a_short_shuffle(rng, sizes):
    table, spans = Shuffle(sizes, symmetric=True).pick(0, 30_000, rng)
    samples = [np.sort(table[:, span]) for span in spans]
    assert [sample.shape[1] for sample in samples] == list(sizes)
    assert is_uniform(np.hstack(samples), count_splits(sizes))


def test_a_long_shuffle_equals_a_plain_loop_with_rejection():
    n = 300_000  # long enough for some words to be rejected
    (line,) = Shuffle([1, n - 1], symmetric=False).pick(0, 1, np.random.default_rng(0)).table
    state, halves = index_kernels.generators(np.random.default_rng(0))
    expected, i, rejected = list(range(n)), 0, 0
    while i < n - 1:
        index_kernels.step(state)
        for half in halves.tolist():
            offset, rest = divmod(half * (n - i), 2**32)
            if rest < 2**32 % (n - i):
                rejected += 1
            elif i < n - 1:
                expected[i], expected[i + offset] = expected[i + offset], expected[i]
                i += 1
    assert rejected
    assert line.tolist() == expected


@pytest.mark.parametrize("sizes", [(3, 4), (1, 5), (2, 1, 3), (1, 1, 1, 1)])
def test_enumeration_gives_each_split_once_from_any_start(rng, sizes):
    scheme = EverySplit(sizes, count_splits(sizes))
    table = np.vstack([scheme.pick(first, 4, rng).table for first in range(0, scheme.total, 4)])
    expected = {
        tuple(row for span in scheme.spans for row in sorted(order[span]))
        for order in itertools.permutations(range(sum(sizes)))
    }
    assert sorted(map(tuple, table.tolist())) == sorted(expected)
    assert table[0].tolist() == list(range(sum(sizes)))


def test_the_last_rank_of_a_huge_enumeration_does_not_overflow(rng):
    total = count_splits([29, 29])
    assert total == math.comb(58, 29)
    (line,) = EverySplit([29, 29], total).pick(total - 1, 5, rng).table
    assert line.tolist() == [*range(29, 58), *range(29)]


def test_the_jackknife_leaves_each_row_out_once(rng):
    deletions = Deletions([3, 1, 11], most=4)
    dealt, described = deletions.deal(rng), deletions.describe()
    dropped = [[], [], []]
    for number, sample in enumerate(described["sample"]):
        table, spans = deletions.pick(number, dealt)
        missing = set(range(deletions.sizes[sample])) - set(table[0, spans[sample]].tolist())
        assert len(missing) == described["left_out"][number] == 15 - table.size
        dropped[sample] += missing
    assert [sorted(rows) for rows in dropped] == [[0, 1, 2], [], list(range(11))]
