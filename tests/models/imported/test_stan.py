import errno
import json
import os
import threading

import numpy as np
import pytest
from click.testing import CliRunner
from scipy import stats

import compstat_dist as cs
from compstat_dist.cli.main import main
from compstat_dist.models.imported.stan import toolchain
from tests.models.imported.models import (
    DATA,
    EXACT,
    MEANS,
    PRECISION,
    STAN,
    Y,
    assert_exact,
    require_stan,
    stan,
)
from tests.processes import write
from tests.stores import arrays, assert_same_bits

QUICK = {"seed": 1, "scheduler": "sync", "draws": 50, "chains": 2, "warmup": 50}
SAVED = DATA | {"y": Y.tolist(), "least": "-Inf", "most_generated": "Inf"}


@pytest.fixture(autouse=True)
def _stan():
    require_stan()


def test_the_posterior_has_the_programs_names_and_shapes():
    run = cs.mcmc(stan(), seed=1, scheduler="sync")
    replicate = stats.norm(MEANS[0, 2], (1 / PRECISION + 1.5**2) ** 0.5)
    assert_exact(run, EXACT | {"replicate": replicate})
    assert set(run.posterior) == {"mu", "shares", "rate", "first_column", "replicate"}
    assert not run.warnings


def test_a_rejection_truncates_the_posterior():
    run = cs.mcmc(stan(least=MEANS[0, 0]), seed=1, scheduler="sync")
    assert_exact(run, {"mu[0, 0]": stats.halfnorm(MEANS[0, 0], PRECISION**-0.5)})
    assert not run.tree["sample_stats/diverging"].any()
    assert any("rejected a point" in warning for warning in run.warnings)


def test_a_rejection_in_generated_quantities_loses_only_derived_quantities():
    run = cs.mcmc(stan(most_generated=MEANS[0, 0]), **QUICK)
    mu = run.posterior["mu"].values
    assert np.isfinite(mu).all()
    assert (np.isnan(run.posterior["replicate"].values) == (mu[..., 0, 0] > MEANS[0, 0])).all()
    assert any("NaN" in warning for warning in run.warnings)


@pytest.mark.parametrize("kernel", [pytest.param("slice", marks=pytest.mark.slow), "hmc"])
def test_other_kernels_move_over_it(kernel):
    run = cs.mcmc(stan(), kernel=kernel, seed=1, scheduler="sync", chains=2, warmup=150, draws=300)
    assert_exact(run)
    assert np.isfinite(run.tree["sample_stats/lp"]).all()


def test_the_pointer_and_the_watched_calls_give_the_same_bits():
    watched = cs.mcmc(stan(), **QUICK | {"scheduler": None, "timeout": 60})
    assert_same_bits(arrays(watched), arrays(cs.mcmc(stan(), **QUICK)))


def test_threads_run_one_program_side_by_side():
    model, runs = stan(), []
    options = QUICK | {"draws": 5000}
    threads = [
        threading.Thread(target=lambda: runs.append(cs.mcmc(model, **options))) for _ in range(3)
    ]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert_same_bits(arrays(runs[0]), arrays(runs[1]))
    assert_same_bits(arrays(runs[0]), arrays(runs[2]))


def test_initial_is_in_the_programs_own_shapes():
    mu = np.arange(6.0).reshape(2, 3)
    program = stan().program
    values = np.concatenate([mu.ravel(), [0.2, 0.3, 0.5], [2.0]])[None]
    np.testing.assert_allclose(program.constrain(program.unconstrain(values)), values)
    assert cs.mcmc(stan(), initial={"mu": mu}, **QUICK).status == "complete"
    with pytest.raises(cs.InputError, match=r"initial: rate = -1.*constraints"):
        cs.mcmc(stan(), initial={"rate": -1}, **QUICK)


@pytest.mark.parametrize(
    ("encoding", "changes"),
    [
        ("utf-8", {}),
        ("utf-8-sig", {"N": 4.0, "unused": "text"}),
        ("utf-16", {"N": [4], "sd": [1.5]}),
    ],
)
def test_data_as_people_save_them_resume_the_same_run(encoding, changes, tmp_path, store):
    cs.mcmc(stan(), **QUICK | {"draws": 20}, store=store)
    (path := tmp_path / "data.json").write_text(json.dumps(SAVED | changes), encoding)
    resumed = cs.mcmc(cs.Model.from_stan(STAN, path), **QUICK, store=store)
    assert_same_bits(arrays(resumed), arrays(cs.mcmc(stan(), **QUICK)))


def test_changed_data_are_refused(store):
    cs.mcmc(stan(), **QUICK, store=store)
    with pytest.raises(cs.InputError, match="the data variable y differs"):
        cs.mcmc(stan(y=Y + 1e-9), **QUICK, store=store, allow_changed_code=True)


def test_a_copy_elsewhere_with_other_line_ends_is_not_compiled_again(tmp_path, monkeypatch):
    stan()
    copy = tmp_path / STAN.name
    copy.write_bytes(b"\xef\xbb\xbf" + STAN.read_bytes().replace(b"\n", b"\r\n"))
    monkeypatch.delattr(toolchain.Toolchain, "_compile")
    assert cs.Model.from_stan(copy, DATA).program.identity == stan().program.identity


def test_a_worker_that_cannot_load_the_library_turns_to_its_own_stan():
    model = stan()
    model.program._binary = b"built for another machine"
    assert_same_bits(arrays(cs.mcmc(model, **QUICK)), arrays(cs.mcmc(stan(), **QUICK)))


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ({k: v for k, v in DATA.items() if k != "sd"}, "variable does not exist.*name=sd"),
        (DATA | {"N": 5}, "mismatch in dimension.*name=y"),
        (DATA | {"N": 4.5}, "non-int.*name=N"),
        (DATA | {"sd": -1}, "sd is -1"),
        (DATA | {"sd": None}, "'sd' must be an array of numbers: some are missing"),
        (DATA | {"y": [[1, 2], [3]]}, "'y' must be an array of numbers"),
        (DATA | {"sd": "wide"}, "'sd' must be an array of numbers"),
        ([1, 2], "data must be a dict"),
        ("absent.json", "no such file"),
        (STAN, "not JSON"),
    ],
)
def test_bad_data_are_named(data, message):
    with pytest.raises(cs.InputError, match=message):
        cs.Model.from_stan(STAN, data)


def test_a_syntax_error_comes_in_stans_words(tmp_path):
    path = write(tmp_path / "slip.stan", "parameters { real x } model { x ~ normal(0, 1); }")
    with pytest.raises(cs.InputError, match=r"(?s)Syntax error in 'slip.stan', line 1") as caught:
        cs.Model.from_stan(path)
    assert len(str(caught.value).splitlines()) < 20
    with pytest.raises(cs.InputError, match=r"Cannot read the Stan program.*No such file"):
        cs.Model.from_stan(tmp_path / "absent.stan")
    with pytest.raises(cs.InputError, match=r"path of a \.stan file"):
        cs.Model.from_stan(path.read_text())


def test_a_missing_compiler_or_stan_is_named(tmp_path, monkeypatch):
    monkeypatch.setenv("COMPSTAT_CACHE", str(tmp_path))
    monkeypatch.setenv("CXX", "no-such-compiler")
    with pytest.raises(cs.InputError, match=r"needs a C\+\+17 compiler.*no-such-compiler"):
        cs.Model.from_stan(STAN, DATA)
    monkeypatch.setenv("CMDSTAN", str(tmp_path))
    with pytest.raises(cs.InputError, match="not a built CmdStan"):
        cs.Model.from_stan(STAN, DATA)
    monkeypatch.delenv("CMDSTAN")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setattr(toolchain.sys, "prefix", str(tmp_path))
    monkeypatch.setattr(toolchain, "find_spec", lambda name: None)
    with pytest.raises(cs.InputError, match=r"compstat-dist\[stan\]"):
        cs.Model.from_stan(STAN, DATA)


def test_a_full_cache_is_named(tmp_path, monkeypatch):
    def full(*args, **kwargs):
        raise OSError(errno.EDQUOT, "Disk quota exceeded")

    monkeypatch.setenv("COMPSTAT_CACHE", str(tmp_path))
    monkeypatch.setattr(toolchain.Toolchain, "_compile", full)
    with pytest.raises(cs.InputError, match=r"Disk quota exceeded\. Set COMPSTAT_CACHE"):
        cs.Model.from_stan(STAN, DATA)


def test_errors_while_sampling_come_in_stans_words():
    with pytest.raises(cs.UserCodeError, match=r"out of range.*scores.stan', line 19"):
        cs.mcmc(stan(row=3), **QUICK)
    with pytest.raises(cs.InputError, match=r"(?s)found no start.*Stan said: too low"):
        cs.mcmc(stan(least=100), **QUICK)


@pytest.mark.parametrize(
    "call",
    [
        cs.smc,
        cs.parallel_tempering,
        cs.nested_sampling,
        cs.maximum_likelihood,
        cs.simulate,
        lambda model: cs.abc_rejection(model, Y),
        lambda model: cs.abc_smc(model, Y),
        lambda model: cs.mcmc(model, pointwise=True),
    ],
)
def test_methods_that_need_a_split_say_so(call):
    with pytest.raises(cs.InputError, match="no split into prior and likelihood"):
        call(stan())


def test_a_job_file_names_the_program_and_its_data(tmp_path):
    write(tmp_path / "data.json", json.dumps(SAVED))
    keys = QUICK | {"method": "mcmc", "model": os.path.relpath(STAN, tmp_path), "data": "data.json"}
    job = write(tmp_path / "job.toml", "\n".join(f"{k} = {v!r}" for k, v in keys.items()))
    assert CliRunner().invoke(main, ["run", str(job)]).exit_code == 0
    assert_same_bits(arrays(tmp_path / "job.zarr"), arrays(cs.mcmc(stan(), **QUICK)))


@pytest.mark.slow
def test_includes_tuples_complex_numbers_solvers_and_sums_in_parts(tmp_path):
    write(
        tmp_path / "parts/decay.stan",
        """
        vector decay(real t, vector y, real k) { return -k * y; }
        real part(array[] real y, int start, int end, real mu) { return normal_lpdf(y | mu, 1); }
        """,
    )
    program = """
        functions {
        #include parts/decay.stan
        }
        data { tuple(int, array[2] real) pair; complex z; }
        parameters { array[2] tuple(real, vector[3]) both; real<lower=0> k; }
        model {
          profile("priors") { k ~ gamma(3, 2); }
          for (i in 1 : 2) {
            target += reduce_sum(part, pair.2, 1, both[i].1 - 10 * i);
            both[i].2 ~ normal([i, 2 * i, 3 * i]', 1);
          }
        }
        generated quantities {
          complex turned = z * to_complex(0, pair.1);
          real left = ode_bdf(decay, [1]', 0, {1.0}, k)[1, 1];
        }
    """
    data = {"pair": (2, np.array([0.5, 1.5])), "z": 1 + 2j}
    run = cs.mcmc(cs.Model.from_stan(write(tmp_path / "m.stan", program), data), seed=1)
    firsts = {f"both.1[{i}]": stats.norm(11 + 10 * i, 0.5**0.5) for i in range(2)}
    seconds = {f"both.2[{i}, {j}]": stats.norm((i + 1) * (j + 1)) for i, j in np.ndindex(2, 3)}
    assert_exact(run, firsts | seconds)
    assert (run.posterior["turned"].values == [-4, 2]).all()
    np.testing.assert_allclose(run.posterior["left"], np.exp(-run.posterior["k"]), atol=1e-5)
