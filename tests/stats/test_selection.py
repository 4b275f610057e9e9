import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from compstat_dist.stats.selection import kth_smallest

VALUES = st.lists(st.floats(min_value=-0.0) | st.sampled_from([0.0, 1.0]), min_size=1, max_size=30)


@settings(derandomize=True, deadline=None, max_examples=100, database=None)
@given(VALUES, st.data())
def test_it_agrees_with_sorting(values, data):
    k = data.draw(st.integers(1, len(values)))
    expected = sorted(values)[k - 1]
    found = kth_smallest(lambda: np.array_split(np.array(values), 3), k)
    assert found == expected
