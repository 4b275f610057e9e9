"""The compiled resamplers are uniform. Each χ² test has a false alarm rate of 1 in 10,000."""

import itertools
import math

import numpy as np
import pytest
from scipy import stats

import compstat_dist as cs
from compstat_dist.methods.resampling import index_kernels
from compstat_dist.methods.resampling.arrangements import Arrangements, Shuffle
from compstat_dist.methods.resampling.deletions import Deletions
from compstat_dist.methods.resampling.schemes import Blocks, Picks, WithinStrata, WithReplacement
from compstat_dist.methods.resampling.tiles import TiledDeal, TiledDraws


def arrangements(sizes, strata=None):
    return Arrangements(np.arange(len(sizes)).repeat(sizes), strata, sizes)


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
    assert is_uniform(np.hstack(samples), arrangements(sizes).count)


@pytest.mark.parametrize("size", [1, 4, 5])
def test_tiled_resamples_are_multinomial(rng, size):
    table, spans = TiledDraws([2, size], tile=2).pick(0, 100_000, rng)
    counts = np.hstack([(table[:, s, None] == range(s.stop - s.start)).sum(axis=1) for s in spans])
    outcomes, seen = np.unique(counts, axis=0, return_counts=True)
    chances = stats.binom.pmf(outcomes[:, 0], 2, 0.5)
    chances *= stats.multinomial.pmf(outcomes[:, 2:], size, np.full(size, 1 / size))
    assert len(outcomes) == 3 * math.comb(2 * size - 1, size)
    assert stats.chisquare(seen, chances * len(table)).pvalue > 1e-4


def test_tiled_resamples_of_a_long_sample_are_uniform_and_repeat_by_chance(rng):
    n = 10_000
    table = TiledDraws([n]).pick(0, 400, rng).table
    assert is_uniform(table.ravel(), n)
    distinct = [len(np.unique(line)) for line in table]
    assert stats.ttest_1samp(distinct, n * (1 - (1 - 1 / n) ** n)).pvalue > 1e-4


@pytest.mark.parametrize("sizes", [(4, 5), (7, 2), (4, 4), (1, 2)])
def test_every_split_is_equally_likely_by_tiles(rng, sizes):
    table, spans = TiledDeal(sizes, tile=4).pick(0, 30_000, rng)
    samples = [np.sort(table[:, span]) for span in spans]
    assert [sample.shape[1] for sample in samples] == list(sizes)
    assert (np.sort(table) == range(sum(sizes))).all()
    assert is_uniform(np.hstack(samples), arrangements(sizes).count)


def test_sorted_data_in_many_tiles_give_the_exact_variances():
    """In sorted data nearly all the variance is between tiles."""
    n, options = 140_000, {"n_resamples": 2000, "seed": 0, "scheduler": "sync"}
    x = np.arange(n, dtype=float)
    for run, centre, variance in [
        (cs.bootstrap(x, "mean", **options), x.mean(), x.var() / n),
        (cs.permutation_test((x[n // 4 :], x[: n // 4]), **options), 0, x.var(ddof=1) * 16 / 3 / n),
    ]:
        z = (run.tree["replicates/statistic"].values - centre) / variance**0.5
        assert stats.kstest(z, "norm").pvalue > 1e-4
        assert abs(z @ z / len(z) - 1) < 4 * (2 / len(z)) ** 0.5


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
    scheme, total = arrangements(sizes).enumerated(), arrangements(sizes).count
    table = np.vstack([scheme.pick(first, 4, rng).table for first in range(0, total, 4)])
    expected = {
        tuple(row for span in scheme.spans for row in sorted(order[span]))
        for order in itertools.permutations(range(sum(sizes)))
    }
    assert sorted(map(tuple, table.tolist())) == sorted(expected)
    assert table[0].tolist() == list(range(sum(sizes)))


def test_the_last_rank_of_a_huge_enumeration_does_not_overflow(rng):
    total = arrangements([29, 29]).count
    assert total == math.comb(58, 29)
    (line,) = arrangements([29, 29]).enumerated().pick(total - 1, 5, rng).table
    assert line.tolist() == [*range(29, 58), *range(29)]


def test_draws_within_strata_are_uniform_and_stay_there(rng):
    strata = np.array([0, 1, 0, 1, 1, 2, 2])
    table = WithinStrata([5, 2], strata).pick(0, 30_000, rng).table
    assert is_uniform(table, 2**2 * 3**3 * 2**2)
    assert (strata[table[:, :5]] == strata[:5]).all()


def test_a_bound_for_each_column_is_unbiased_too(rng):
    table = np.empty((10, 3000), np.uint32)
    bounds = np.full(3000, 3 * 2**29, np.uint32)
    index_kernels.draw_each(*index_kernels.generators(rng), bounds, table)
    assert is_uniform(table.ravel() % 3, 3)


def test_arrangements_within_strata_are_all_there_and_equally_likely(rng):
    strata = np.array([0, 1, 2, 0, 1, 0, 1, 3, 1])  # groups of 4, 3 and 2
    every = arrangements([4, 3, 2], strata)
    assert every.count == 3 * 12

    def as_sets(picks):
        assert (strata[picks.table] == strata).all()
        return np.hstack([np.sort(picks.table[:, span]) for span in picks.spans])

    listed = every.enumerated().pick(0, 100, rng)
    assert listed.table[0].tolist() == list(range(9))
    assert len(np.unique(as_sets(listed), axis=0)) == len(listed.table) == every.count
    assert is_uniform(as_sets(every.sampled(False).pick(0, 10_000, rng)), every.count)


@pytest.mark.parametrize(("kind", "starts"), [("moving", 5), ("circular", 7)])
def test_blocks_start_anywhere_that_they_may(rng, kind, starts):
    table = Blocks([7], 3, kind).pick(0, 20_000, rng).table.astype(int)
    assert is_uniform(table[:, ::3], starts**3)
    assert (np.diff(table)[:, [0, 1, 3, 4]] % 7 == 1).all()


def test_stationary_blocks_break_at_the_stated_rate(rng):
    table = Blocks([3, 50], 2.5, "stationary").pick(0, 2000, rng).table[:, 3:].astype(int)
    breaks = np.diff(table) % 50 != 1
    assert stats.binomtest(breaks.sum(), breaks.size, 0.4 * 49 / 50).pvalue > 1e-4
    assert is_uniform(table[:, 20], 50)


def left_out(deletions, sizes):
    everything = Picks(np.arange(sum(sizes))[None], [])
    return [
        sorted(set(range(sum(sizes))) - set(deletions.apply(number, everything).table[0].tolist()))
        for number in range(deletions.total)
    ]


def test_the_jackknife_leaves_out_equal_groups_within_a_stratum():
    sizes = [3, 1, 101]
    deletions = Deletions(sizes, np.arange(3).repeat(sizes), most=50)
    groups = left_out(deletions, sizes)
    assert groups[:3] == [[0], [1], [2]]
    assert [len(group) for group in groups[3:]] == [3] * 33
    assert len(set(np.ravel(groups[3:])) & set(range(4, 105))) == 99
    assert deletions.share == 102 / 104


def test_the_jackknife_of_a_series_leaves_out_whole_runs():
    deletions = Deletions([5, 7], np.repeat([0, 1], [5, 7]), run=2)
    assert left_out(deletions, [5, 7]) == [[0, 1], [2, 3], [5, 6], [7, 8], [9, 10]]


def test_the_jackknife_of_many_small_strata_is_bounded():
    deletions = Deletions([30_000], np.arange(30_000) // 3, most=500)
    assert (deletions.total, deletions.share) == (1998, 1998 / 30_000)
