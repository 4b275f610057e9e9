"""Some of posteriordb's programs. The `stan` benchmark holds all twenty against references."""

import pytest

import compstat_dist as cs
from benchmarks.stan import agreement, published
from tests.models.imported.models import require_stan

pytestmark = pytest.mark.slow


def fitted(folder):
    require_stan()
    model = cs.Model.from_stan(folder / "model.stan", folder / "data.json")
    return cs.mcmc(model, seed=1, scheduler="sync")


@pytest.mark.parametrize(
    "name", ["arma-arma11", "kilpisjarvi_mod-kilpisjarvi", "hudson_lynx_hare-lotka_volterra"]
)
def test_it_matches_the_reference_without_a_warning(name, reference):
    run = fitted(folder := reference / "posteriordb" / name)
    furthest = agreement(run, published(folder))
    assert furthest.value < furthest.limit
    assert not run.warnings


def test_the_centred_eight_schools_warn(reference):
    run = fitted(reference / "posteriordb/eight_schools-eight_schools_centered")
    assert any("E-BFMI" in warning or "divergences" in warning for warning in run.warnings)
