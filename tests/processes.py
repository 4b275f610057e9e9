"""Real processes for tests: scripts, the command, and dask's own scheduler and workers."""

import json
import subprocess
import sys
import textwrap
from contextlib import suppress
from pathlib import Path

import psutil

from tests.stores import wait_until

BIN = Path(sys.executable).parent
ROOT = Path(__file__).parent.parent


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(textwrap.dedent(text))
    return path


def call(*command, cwd, env=None):
    return subprocess.run(
        list(map(str, command)), cwd=cwd, env=env, capture_output=True, text=True, timeout=300
    )


def compstat(*arguments, cwd, env=None):
    return call(BIN / "compstat", *arguments, cwd=cwd, env=env)


def python(*arguments, cwd, env=None):
    """Run Python, require success, and return the finished process."""
    finished = call(sys.executable, *arguments, cwd=cwd, env=env)
    assert finished.returncode == 0, finished.stderr
    return finished


def family(pid):
    """A process and all its descendants."""
    with suppress(psutil.NoSuchProcess):
        process = psutil.Process(pid)
        return [process, *process.children(recursive=True)]
    return []


def alive(process):
    with suppress(psutil.NoSuchProcess):
        process = psutil.Process(process) if isinstance(process, int) else process
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


class Processes:
    """Starts processes, and ends them with all their descendants."""

    def __init__(self):
        self._started = []

    def start(self, *command, **options):
        process = subprocess.Popen(list(map(str, command)), text=True, **options)
        self._started.append(process)
        return process

    def kill(self, process):
        if process.poll() is None:
            for member in family(process.pid):
                with suppress(psutil.NoSuchProcess):
                    member.kill()
        process.wait()

    def close(self):
        for process in self._started:
            self.kill(process)
            for pipe in filter(None, (process.stdout, process.stderr)):
                pipe.close()


class Cluster(Processes):
    """`dask scheduler` and `dask worker` on loopback, each in an empty folder of its own."""

    def __init__(self, folder, workers, env=None):
        super().__init__()
        self._folder, self._env = folder, env
        self.address = self.scheduler = None
        self.start_scheduler()
        self.workers = [self.start_worker() for _ in range(workers)]
        self.wait_for_workers(workers)

    def _dask(self, role, *arguments, launcher=()):
        home = self._folder / f"{role}-{len(self._started)}"
        home.mkdir(parents=True)
        local = ["--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0", "--no-dashboard"]
        with home.with_suffix(".log").open("w") as log:
            command = [*launcher, BIN / "dask", role, *arguments, *local]
            return self.start(*command, cwd=home, stdout=log, stderr=log, env=self._env)

    def start_scheduler(self):
        file = self._folder / f"scheduler-{len(self._started)}.json"
        self.scheduler = self._dask("scheduler", "--port", 0, "--scheduler-file", file)

        def address():
            with suppress(FileNotFoundError, ValueError):
                return json.loads(file.read_text())["address"]

        self.address = wait_until(address)

    def start_worker(self, *arguments, launcher=()):
        arguments = self.address, "--nthreads", 1, "--no-nanny", *arguments
        return self._dask("worker", *arguments, launcher=launcher)

    def client(self):
        from distributed import Client

        return Client(self.address, set_as_default=False)

    def wait_for_workers(self, count):
        with self.client() as client:
            wait_until(lambda: len(client.nthreads()) == count, every=0.1)
