"""A Matérn field on its mesh, against the Gaussian process that it stands for."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import compstat_dist as cs
from compstat_dist.engine.execution.threads import single_threaded
from compstat_dist.latent import Matern
from compstat_dist.methods.inla import mesh
from tests.methods.inla.dense import fit, posterior
from tests.methods.inla.problems import field, matern_covariance

DATA = field("gaussian", 80)["data"]
AXES = ["east", "north"]
NEW = pd.DataFrame({"x": 0.0, "east": [0.2, 0.5, 0.97], "north": [0.3, 0.5, 0.02]})


def known(data=DATA, reach=0.5, draws=1, **mesh):
    effect = Matern(AXES, range_prior=reach, sd_prior=1.2, **mesh)
    return fit(data, [effect], noise_prior=0.7, draws=draws)


def test_it_is_the_gaussian_process_at_old_places_and_new():
    run, places = known(draws=1000), np.vstack([DATA[AXES], NEW[AXES]])
    covariance = matern_covariance(places, places, 1.2, 0.5)
    evidence, mean, spread = posterior(DATA, np.eye(80, 83), covariance, 0.7)
    design = np.column_stack([np.ones(83), [*DATA["x"], *NEW["x"]], np.eye(83)])
    mean, sd = design @ mean, np.sqrt(np.vecdot(design @ spread, design))
    assert run.summary().loc["log_evidence", "estimate"] == pytest.approx(evidence, abs=0.3)
    assert (abs(run.tree["predictor"]["mean"] - mean[:80]) < 0.15 * sd[:80]).all()
    assert_allclose(run.tree["predictor"]["sd"], sd[:80], rtol=0.1)

    rows = cs.predict(run, data=NEW, seed=1, scheduler="sync").summary()[:3]
    assert (abs(rows["estimate"] - mean[80:]) < 4 * rows["mcse"]).all()
    assert_allclose(rows["sd"], sd[80:], rtol=4 / 2000**0.5)
    assert run.warnings == []


def test_the_units_of_the_coordinates_do_not_matter():
    metres = DATA.assign(east=4e5 + 1e4 * DATA["east"], north=5e6 + 1e4 * DATA["north"])
    assert_allclose(known(metres, 5000).summary(), known().summary(), atol=0.01)


RNG = np.random.default_rng(0)
SHAPES = {
    "two": np.array([[0, 0], [1, 1.0]]),
    "line": np.outer(np.arange(30), [1, 0.0]),
    "clusters": 1e6 + RNG.random((5, 2)).repeat(20, axis=0) + RNG.normal(0, 1e-3, (100, 2)),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_a_mesh_is_fine_at_its_points_and_its_elements_are_exact_for_a_plane(shape):
    points = SHAPES[shape]
    built = mesh.Mesh(mesh.nodes_around(points, edge := mesh.default_edge(points)))
    with single_threaded():
        interpolation, edges = built.locate(points)
    assert_allclose(edges, edge, rtol=1e-4)
    assert_allclose(interpolation @ built.nodes, points, atol=1e-6 * edge + 1e-9)
    masses, stiffness = built.finite_elements()
    plane = (built.nodes - points[0]) @ [3, 4]
    assert plane @ stiffness @ plane == pytest.approx(25 * masses.sum(), rel=1e-6)
    assert masses.min() > 0 and masses.sum() > 4 * mesh.diameter(points) ** 2


def test_a_range_that_the_mesh_cannot_show_gets_a_warning():
    assert "max_edge of 0.05 or less" in known(reach=0.3, max_edge=0.2).warnings[0]
    assert "little more than a trend" in known(reach=10, max_edge=0.2).warnings[0]


@pytest.mark.slow
def test_detail_that_the_mesh_misses_is_not_silently_taken_for_noise():
    places = np.random.default_rng(0).random((400, 2))
    covariance = matern_covariance(places, places, 1, 0.5) + 0.05**2 * np.eye(400)
    y = np.random.default_rng(1).multivariate_normal(np.zeros(400), covariance, method="cholesky")
    effect = Matern(AXES, range_prior=0.5, sd_prior=1, max_edge=0.08)
    run = fit(pd.DataFrame(places, columns=AXES).assign(y=y), [effect], "y ~ 1", priors=None)
    assert run.summary().loc["sd_noise", "lower"] > 0.1
    assert "sd_noise is too large" in run.warnings[0]


def test_places_far_from_the_data():
    run = known(max_edge=0.1)
    with pytest.raises(cs.InputError, match=r"row 2 .*'east' and 'north' at \(50, 0.5\)"):
        cs.predict(run, data=NEW.assign(east=[0.5, 50, 0.5]))
    (sentence,) = cs.predict(run, data=NEW.assign(east=[0.5, 0.5, 2.2]), scheduler="sync").warnings
    assert "row 3" in sentence and "too coarse" in sentence


def test_the_map_shows_the_mean_and_the_sd():
    from matplotlib import pyplot

    figure = (run := known(max_edge=0.1)).plot("map")
    pyplot.close(figure)
    mean, sd = (axes.images[0] for axes in figure.axes if axes.images)
    (left, right, bottom, top), found = mean.get_extent(), run.tree["fields"]
    inside = ((found["field_nodes"] > 0) & (found["field_nodes"] < 1)).all("axis").to_numpy()
    places = (found["field_nodes"].to_numpy()[inside] - [left, bottom]) / [
        right - left,
        top - bottom,
    ]
    columns, rows = np.rint(299 * places).astype(int).T
    for image, name in ((mean, "field_mean"), (sd, "field_sd")):
        assert_allclose(image.get_array()[rows, columns], found[name][inside], atol=0.05)
