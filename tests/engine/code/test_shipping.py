"""The user's code reaches workers from wherever it was written."""

import os
import random
import sys
import threading

import numpy as np
import pytest
from scipy import stats
from threadpoolctl import threadpool_info, threadpool_limits

import compstat_dist as cs
from compstat_dist.engine.dispatch import OWN_ENTROPY
from tests.engine.models import accept_all
from tests.processes import call, python, write
from tests.stores import arrays, assert_same_bits

SCRIPT = """
    import sys
    from scipy import stats
    import compstat_dist as cs
    import dynamics
    from noise.gauss import add_noise

    print("started")

    def simulate(theta, rng):
        return add_noise(dynamics.System(2.0).step(theta["x"]), rng)

    model = cs.Model({"x": stats.norm()}, simulator=simulate)
    cs.abc_rejection(model, 1.0, epsilon=0.5, draws=int(sys.argv[3]), seed=1,
                     scheduler=sys.argv[1], store=sys.argv[2], workers=2)
"""


@pytest.fixture
def project(tmp_path):
    write(tmp_path / "job.py", SCRIPT)
    write(tmp_path / "noise/gauss.py", "def add_noise(x, rng):\n    return rng.normal(x)")
    write(
        tmp_path / "dynamics.py",
        """
        import numba

        @numba.njit
        def grow(x, rate):
            return x * rate

        class System:
            def __init__(self, rate):
                self.rate = rate

            def step(self, x):
                return grow(x, self.rate)
        """,
    )
    return tmp_path


def test_an_unguarded_script_with_siblings_runs_once_anywhere(project, one_worker):
    for scheduler, store in [("sync", "a"), ("local", "b"), (one_worker, "c")]:
        finished = python("job.py", scheduler, store, 5000, cwd=project)
        assert (finished.stdout, finished.stderr) == ("started\n", "")
        assert_same_bits(arrays(project / store), arrays(project / "a"))


@pytest.mark.slow
def test_a_script_resumes_in_a_new_process_until_a_sibling_is_edited(project):
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": "1"}
    python("job.py", "sync", "run", 100, cwd=project, env=environment | {"PYTHONHASHSEED": "1"})
    sibling = project / "dynamics.py"
    sibling.write_text("# A comment.\n" + sibling.read_text())
    python("job.py", "sync", "run", 200, cwd=project, env=environment | {"PYTHONHASHSEED": "2"})
    sibling.write_text(sibling.read_text().replace("x * rate", "x + rate"))
    refused = call(sys.executable, "job.py", "sync", "run", 300, cwd=project, env=environment)
    assert "grow changed" in refused.stderr


@pytest.mark.slow
def test_functions_from_notebook_cells(tmp_path, one_worker):
    cells = [
        "import compstat_dist as cs, numpy as np\nfrom scipy import stats",
        "def simulate(theta, rng):\n    return rng.normal(np.tanh(theta['x']))",
        "model = cs.Model({'x': stats.norm()}, simulator=simulate)",
        "run = lambda n, where: cs.abc_rejection(model, 0.5, epsilon=1, draws=n, store='run',"
        " scheduler=where, workers=1)",
        f"run(200, {one_worker!r})",
        "def simulate(theta, rng):\n    return rng.normal(np.tanh(theta['x']))",
        "model = cs.Model({'x': stats.norm()}, simulator=simulate)",
        "run(400, 'local')",
    ]
    script = f"""
        from IPython.core.interactiveshell import InteractiveShell
        shell = InteractiveShell.instance()
        for cell in {cells!r}:
            shell.run_cell(cell).raise_error()
    """
    environment = os.environ | {"IPYTHONDIR": str(tmp_path)}
    python(write(tmp_path / "notebook.py", script), cwd=tmp_path, env=environment)
    assert cs.open_run(tmp_path / "run").posterior.sizes["draw"] == 400


def test_a_run_leaves_the_users_classes_alone():
    scope = {"__name__": "__main__", "SHIFT": 1}
    exec("class Simulator:\n def __call__(self, theta, rng):\n  return SHIFT", scope)
    simulator = scope["Simulator"]()
    accept_all(simulator, 5)
    scope["SHIFT"] = 2
    assert simulator(None, None) == 2


def test_what_cannot_be_pickled_is_named():
    lock = threading.Lock()
    with pytest.raises(cs.InputError, match=r"cannot be sent to workers.*lock"):
        accept_all(lambda theta, rng: lock.locked(), 5)


@pytest.mark.slow
def test_a_module_that_holds_a_c_library_is_imported_by_local_workers(tmp_path):
    source = """
        import ctypes
        libc = ctypes.CDLL(None)
        def simulate(theta, rng):
            return libc.abs(int(rng.integers(-5, 5)))
    """
    write(tmp_path / "native.py", source)
    script = """
        import native
        from tests.engine.models import accept_all
        print(accept_all(native.simulate, 300, scheduler="local", workers=1).status)
    """
    assert python(write(tmp_path / "job.py", script), cwd=tmp_path).stdout == "complete\n"


def test_large_data_reach_each_worker_once(three_workers):
    from distributed import Client

    data = np.arange(3e6)
    with Client(three_workers, set_as_default=False) as client:
        before = len(client.get_events("compstat-payloads"))
        run = accept_all(lambda theta, rng: data[rng.integers(len(data))], 50_000, scheduler=client)
        assert run.status == "complete"
        assert 1 <= len(client.get_events("compstat-payloads")) - before <= 3
        assert client.get_metadata("compstat-payloads") == {}


GLOBAL_GENERATOR = np.random.default_rng(1)
FROZEN = stats.uniform()


@pytest.mark.parametrize(
    "simulator",
    [
        lambda theta, rng: np.random.random(),  # noqa: NPY002
        lambda theta, rng: np.random.default_rng().random(),
        lambda theta, rng: GLOBAL_GENERATOR.random(),
        lambda theta, rng: FROZEN.rvs(),
        lambda theta, rng: random.random(),
    ],
    ids=["numpy", "fresh", "global", "frozen", "stdlib"],
)
def test_own_entropy_runs_and_resumes_with_a_warning(simulator, store, three_workers):
    accept_all(simulator, 200, store=store, scheduler=three_workers)
    simulator(None, None)
    run = accept_all(simulator, 400, store=store, scheduler=three_workers)
    assert OWN_ENTROPY in run.warnings
    assert len(np.unique(run.tree["sample_stats/distance"])) == 400


def reseeding(theta, rng):
    np.random.seed(rng.integers(2**32))  # noqa: NPY002
    return np.random.random() + random.Random(int(rng.integers(99))).random()  # noqa: NPY002


@pytest.mark.parametrize("simulator", [reseeding, lambda theta, rng: FROZEN.rvs(random_state=rng)])
def test_generators_seeded_from_rng_raise_no_warning(simulator):
    assert OWN_ENTROPY not in accept_all(simulator, 50).warnings


def test_blas_is_pinned_during_a_run_and_restored_after():
    def most_threads(theta=None, rng=None):
        return max(library["num_threads"] for library in threadpool_info())

    with threadpool_limits(2):
        before = most_threads()
        assert accept_all(most_threads, 3).tree["sample_stats/distance"].max() == 1
        assert most_threads() == before


AWKWARD = """
    import concurrent.futures, enum, functools, multiprocessing, sys, time
    import numba, numpy as np, pandas as pd
    from numba.experimental import jitclass
    from tests.engine.models import accept_all

    CUT, FRAME = 1, pd.DataFrame({"a": [1, 2, 3]})

    @functools.singledispatch
    def size(x):
        return sum(map(size, x))

    size.register(int, abs)

    @functools.cache
    def cached(n):
        return n if n < 2 else cached(n - 1) + cached(n - 2)

    cached.limit = 2

    class Planet(enum.Enum):
        EARTH = 2, 6

        def __init__(self, mass, radius):
            self.mass = mass

    @jitclass([("values", numba.float64[:])])
    class Tally:
        def __init__(self, n):
            self.values = np.ones(n)

        def total(self):
            return self.values.sum()

    tally, double = Tally(2), np.frompyfunc(lambda x: 2 * x, 1, 1)

    def helper(x):
        return x + CUT

    def pooled(theta, rng):
        with multiprocessing.Pool(2) as pool:
            pool.apply_async(time.sleep, [600])  # leaving the pool must end it
            return pool.map(helper, [1])[0]

    def executed(theta, rng):
        with concurrent.futures.ProcessPoolExecutor(1) as pool:
            return pool.submit(helper, 1).result()

    simulators = [
        lambda theta, rng: size([1, [-1]]),
        lambda theta, rng: cached(3),
        lambda theta, rng: cached.limit,
        lambda theta, rng: Planet.EARTH.mass,
        lambda theta, rng: Tally(1).total() + tally.total() - 1,
        lambda theta, rng: double(1),
        lambda theta, rng: len(FRAME.query("a > @CUT")),
        lambda theta, rng: eval("2 * CUT"),
        pooled,
        executed,
    ]
    if __name__ == "__main__":
        for number, simulator in enumerate(simulators):
            run = accept_all(simulator, int(sys.argv[2]), scheduler=sys.argv[1], store=str(number))
            print(*np.unique(run.tree["sample_stats/distance"]))
"""


@pytest.mark.slow
def test_what_pickle_alone_refuses_runs_anywhere_and_resumes(tmp_path, one_worker):
    script = write(tmp_path / "job.py", AWKWARD)
    for draws, scheduler in enumerate(("sync", one_worker), 1):
        assert python(script, scheduler, draws, cwd=tmp_path).stdout.split() == ["2.0"] * 10
