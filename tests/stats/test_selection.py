import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from compstat_dist.stats import selection

VALUES = st.lists(st.floats() | st.sampled_from([0.0, 1.0]), min_size=1, max_size=30)


@pytest.mark.parametrize("few", [0, 3])
@settings(derandomize=True, deadline=None, max_examples=50, database=None)
@given(VALUES, st.data())
def test_it_agrees_with_sorting(few, values, data):
    ranks = data.draw(st.lists(st.integers(0, len(values) - 1), min_size=1, max_size=3))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(selection, "_FEW", few)
        found = selection.order_statistics(lambda: np.array_split(np.array(values), 3), ranks)
    np.testing.assert_array_equal(found, np.sort(values)[ranks])


@pytest.mark.parametrize("pieces", [1, 4])
def test_quantiles_are_numpys_in_one_piece_or_many(pieces):
    values, levels = np.random.default_rng(0).normal(size=(1, 1001)), [0, 0.025, 0.3333, 1]
    found = selection.quantiles(lambda: np.array_split(values, pieces, 1), 1001, np.c_[levels])
    np.testing.assert_array_equal(found, np.quantile(values, levels, axis=1))
