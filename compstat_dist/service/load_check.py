"""Trying to load a job on another host, in a process that it may crash."""

import asyncio
import dis
import importlib.util
import io
import json
import marshal
import os
import pickle
import signal
import subprocess
import sys
from collections.abc import Iterator
from types import CodeType
from typing import Any

SECONDS = 120  # for a job to load, which may import large libraries


async def try_job(data: bytes, dask_worker: Any = None) -> str | None:
    """What is wrong with the pickled job here, if anything. It sees a driver's or a task's path."""
    command, environment = [sys.executable, "-m", __name__], dict(os.environ)
    if dask_worker is not None:
        command.insert(1, "-P")
        environment["PYTHONPATH"] = os.pathsep.join(sys.path)
    try:
        ended = await asyncio.to_thread(
            subprocess.run,
            command,
            input=data,
            env=environment,
            capture_output=True,
            timeout=SECONDS,
        )
    except subprocess.TimeoutExpired:
        return f"loading the job takes more than {SECONDS} s"
    if ended.stdout:
        return json.loads(ended.stdout.splitlines()[-1])
    code = ended.returncode
    cause = signal.strsignal(-code) if code < 0 else f"exit code {code}"
    return f"loading the job ends the process ({cause})"


class _Unpickler(pickle.Unpickler):
    """Keeps the code that travels by value, which is the user's own."""

    def __init__(self, data: bytes) -> None:
        super().__init__(io.BytesIO(data))
        self.code: list[CodeType] = []

    def find_class(self, module: str, name: str) -> Any:
        if (module, name) == ("marshal", "loads"):
            return self._keep
        return super().find_class(module, name)

    def _keep(self, data: bytes) -> CodeType:
        self.code.append(marshal.loads(data))
        return self.code[-1]


def _late_imports(code: CodeType) -> Iterator[str]:
    """The packages that `code` imports when it runs, unless it is ready for their absence."""
    if not {"ImportError", "ModuleNotFoundError"} & set(code.co_names):
        steps = [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]
        for level, step in zip(steps, steps[2:], strict=False):
            if step.opname == "IMPORT_NAME" and level.argval == 0:
                yield step.argval.partition(".")[0]
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _late_imports(constant)


def _fault(data: bytes) -> str | None:
    unpickler = _Unpickler(data)
    try:
        unpickler.load()
    except (Exception, SystemExit) as error:
        return f"the job does not load ({type(error).__name__}: {error})"
    names = {name for code in unpickler.code for name in _late_imports(code)} - set(sys.modules)
    if missing := sorted(name for name in names if importlib.util.find_spec(name) is None):
        return f"the job's functions import {', '.join(missing)} when called, which is missing"
    return None


if __name__ == "__main__":
    answers = os.dup(1)
    os.dup2(2, 1)
    os.write(answers, b"\n" + json.dumps(_fault(sys.stdin.buffer.read())).encode())
    os._exit(0)  # an import may have started a thread
