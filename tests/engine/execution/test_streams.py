import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from compstat_dist.engine.execution.streams import Streams


def draws(blocks, draw=lambda rng: rng.random(), address=(1, 0, 0)):
    return [draw(rng) for _, rng in Streams(*address).blocks(blocks)]


@settings(derandomize=True, deadline=None, max_examples=25, database=None)
@given(st.integers(0, 3000))
def test_a_block_has_one_stream_wherever_its_task_starts(cut):
    def half_word(rng):  # leaves half a word buffered, which must not reach the next block
        return rng.integers(2**32, dtype=np.uint32)

    parts = draws(range(cut), half_word) + draws(range(cut, 3000), half_word)
    assert parts == draws(range(3000), half_word)


def test_every_part_of_the_address_matters():
    addresses = [(1, 0, 0), (2, 0, 0), (1, 1, 0), (1, 0, 1)]
    values = [value for address in addresses for value in draws(range(500), address=address)]
    values += [Streams(*address).side(n).random() for address in addresses for n in range(50)]
    assert len(set(values)) == len(values)


def test_first_draws_of_neighbouring_blocks_are_independent_and_uniform():
    values = np.array(draws(range(100_000)))
    assert stats.kstest(values, "uniform").pvalue > 0.001
    assert abs(np.corrcoef(values[1:], values[:-1])[0, 1]) < 4 / np.sqrt(len(values))


def test_child_streams_follow_the_block():
    def children(rng):
        first, second = rng.spawn(1)[0], rng.spawn(1)[0]
        return first.random(), second.random(), stats.qmc.Sobol(1, rng=rng).random(1).item()

    values = draws(range(50), children)
    assert len(set(np.ravel(values))) == 150
    assert draws(range(20, 50), children) == values[20:]
