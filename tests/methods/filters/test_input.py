"""Bad state spaces, data and settings are named."""

import numpy as np
import pytest

import compstat_dist as cs
from tests.methods.filters.models import level, walk

GOOD = {
    "transition": np.eye(2),
    "observation": [[1, 0]],
    "transition_cov": np.eye(2),
    "observation_cov": [[1]],
    "initial_mean": [0, 0],
    "initial_cov": np.eye(2),
}
FILTERS = [cs.kalman_filter, cs.unscented_filter, cs.ensemble_filter, cs.particle_filter]
each_filter = pytest.mark.parametrize("method", FILTERS)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"transition_cov": [[1, 2], [2, 1]]}, "transition_cov is not positive semi.*of -1"),
        ({"transition_cov": [[1e-20, 2], [2, 1e20]]}, "transition_cov is not positive semi"),
        ({"initial_cov": [[0, 1], [1, 1]]}, "initial_cov is not positive semi"),
        ({"initial_cov": [[1, 0], [0.5, 1]]}, "initial_cov is not symmetric"),
        ({"observation_cov": -1}, "observation_cov is not positive semi.*variance of -1"),
        ({"observation_cov": np.eye(2)}, r"observation_cov has shape \(2, 2\).*\(1, 1\)"),
        ({"initial_cov": np.eye(3)}, r"initial_cov has shape \(3, 3\)"),
        ({"transition": 1}, r"transition has shape \(\).*\(2, 2\)"),
        ({"observation": [[1], [0]]}, r"observation has shape \(2, 1\)"),
        ({"initial_mean": [0, np.nan]}, "initial_mean holds nan"),
        ({"initial_mean": np.zeros((2, 1))}, "initial_mean must be a vector"),
        ({"observation_cov": np.eye}, "observation_cov must be an array"),
    ],
)
def test_a_bad_gaussian_state_space(change, message):
    with pytest.raises(cs.InputError, match=message):
        cs.GaussianStateSpace(**GOOD | change)


@each_filter
@pytest.mark.parametrize(
    ("data", "message"),
    [
        ({"times": [0, 2, 1]}, r"times must increase, but times\[2\] = 1 follows 2"),
        ({"times": [0, 1, 1]}, "put simultaneous ones in one row"),
        ({"times": [0, 1]}, "observed has 3 rows"),
        ({"times": [0, 1, np.nan]}, r"times\[2\] is nan"),
        ({"times": np.arange("2020-01-01", "2020-01-04", dtype="M8[D]")}, "Turn dates into"),
        ({"t0": 1}, "t0 must be a number no later"),
        ({"observed": np.zeros((3, 2))}, r"observed has shape \(3, 2\), but observation"),
        ({"observed": []}, "one or more times"),
        ({"observed": [np.nan]}, "every value is missing"),
        ({"observed": [1, np.inf]}, "row 1 is infinite"),
        ({"observed": ["a"]}, "must be an array of numbers"),
        ({"state_space": GOOD}, "state_space must be a"),
    ],
)
def test_bad_data_start_no_run(method, data, message, store):
    with pytest.raises(cs.InputError, match=message):
        method(**{"state_space": level(), "observed": [1, 2, 3]} | data, store=store)
    assert not store.exists()


@pytest.mark.parametrize(
    ("method", "arguments", "message"),
    [
        (cs.kalman_filter, {"state_space": walk()}, "use particle_filter"),
        (cs.kalman_filter, {"state_space": level(0, 0)}, r"no variance.*observation 1 "),
        (cs.kalman_filter, {"smooth": "no"}, "smooth must be true or false"),
        (cs.unscented_filter, {"alpha": 2}, "alpha must be"),
        (cs.ensemble_filter, {"members": 1}, "members must be"),
        (cs.ensemble_filter, {"inflation": 0.05}, "inflation must be a factor"),
        (cs.ensemble_filter, {"analysis": "sqrt"}, "analysis cannot be"),
        (cs.ensemble_filter, {"state_space": level(1, 0)}, "observation_cov is singular"),
        (cs.particle_filter, {"state_space": level(1, 0)}, 'use proposal="guided"'),
        (cs.particle_filter, {"state_space": walk(), "proposal": "guided"}, "needs a proposal"),
        (cs.particle_filter, {"resampling": "residual"}, "resampling cannot be"),
        (cs.particle_filter, {"ess_threshold": 500}, "a share of the particles"),
    ],
)
def test_bad_settings(method, arguments, message):
    with pytest.raises(cs.InputError, match=message):
        method(**{"state_space": level(), "observed": [1, 2, 3]} | arguments)


@each_filter
@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"transition": lambda x, t, dt: x[:, 0]}, cs.InputError, "transition returned shape"),
        ({"observation": lambda x, t: x}, cs.InputError, "observation function returned shape"),
        ({"transition_cov": lambda t, dt: 0.5 - t}, cs.InputError, r"cov\(1, 1\) is not positive"),
        (
            {"transition": lambda x, t, dt: x * (1, np.nan)[int(t)]},
            cs.UserCodeError,
            r"transition, at observation 2 \(time 2\), returned NaN",
        ),
        (
            {"observation": lambda x, t: x[:, 0] + 1 // (1 - t)},
            cs.UserCodeError,
            r"(?s)at observation 1 .*ZeroDivisionError.*test_input.py",
        ),
    ],
)
def test_a_bad_function_of_a_gaussian_state_space(method, change, error, message):
    space = cs.GaussianStateSpace(**GOOD | change)
    with pytest.raises(error, match=message):
        method(space, [1, 2, 3], on_error="record", scheduler="sync")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"initial": lambda n, rng: np.zeros(n)}, r"initial returned shape \(7,\).*\(7, d\)"),
        ({"transition": lambda x, t, dt, rng: x + np.zeros(7)}, r"returned shape \(7, 7\)"),
        ({"transition": lambda x, t, dt, rng: None}, "transition returned None"),
        ({"transition": lambda x, t, dt, rng: x * np.nan}, "transition, at observation 1 .*NaN"),
        ({"log_observation": lambda y, x, t: 0.0}, r"log_observation returned shape \(\)"),
        ({"log_observation": lambda y, x, t: x * np.nan}, "log_observation, at observation 0"),
        ({"log_observation": lambda y, x, t: x + np.inf}, r"returned \+inf"),
        ({"proposal": lambda x, y, t, dt, rng: x}, "proposal must return a pair"),
        ({"proposal": lambda x, y, t, dt, rng: (x, x[:, 0] * np.nan)}, "proposal, at .*NaN"),
        ({"transition": np.eye(1)}, "transition must be a function"),
    ],
)
def test_a_bad_function_of_a_state_space(change, message):
    with pytest.raises(cs.CompstatError, match=message):
        cs.particle_filter(walk(**change), [1, 2, 3], particles=7)


def test_a_changed_model_is_another_job(store):
    cs.particle_filter(level(), [1, 2], store=store)
    with pytest.raises(cs.InputError, match="observation_cov differs"):
        cs.particle_filter(level(1, 2), [1, 2], store=store)
    with pytest.raises(cs.InputError, match="times differs"):
        cs.particle_filter(level(), [1, 2], times=[0, 2], store=store)
