import numpy as np
import pytest
from scipy import stats

import compstat_dist as cs
from compstat_dist.engine.shipping import pack, unpack
from compstat_dist.models.model import sample_prior

NORMAL = stats.Normal(mu=5, sigma=2)


@pytest.mark.parametrize(
    "prior", [NORMAL, stats.truncate(NORMAL, lb=4), stats.Mixture([NORMAL, stats.Normal()])]
)
def test_new_style_normals_reach_a_worker_with_their_arguments(prior):
    model = cs.Model({"x": prior})
    shipped, _ = unpack(pack(model, modules=True).data)
    here, there = (sample_prior(m, 5, np.random.default_rng(1))["x"] for m in (model, shipped))
    np.testing.assert_array_equal(there, here)
