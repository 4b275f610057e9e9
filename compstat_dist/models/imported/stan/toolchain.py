"""Finding Stan, and turning a program into a shared library that is cached by its content."""

import hashlib
import json
import os
import platform
import re
import shlex
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from filelock import FileLock
from platformdirs import user_cache_path

from compstat_dist.errors import InputError
from compstat_dist.system import require_posix

# Those that bear on speed are CmdStan's defaults. The rest keep each loaded copy's state its own.
FLAGS = (
    "-std=c++17",
    "-O3",
    "-D_REENTRANT",
    "-DBOOST_DISABLE_ASSERTS",
    "-w",
    "-fPIC",
    "-fvisibility=hidden",
    "-fvisibility-inlines-hidden",
)
_PRELUDE, _BRIDGE = map(Path(__file__).with_name, ("prelude.hpp", "bridge.cpp"))
_BEFORE_PRECOMPILING = 2  # programs, since the precompiled headers take nearly 1 GB
_SHOWN_LINES = 15  # of a tool's message
_SOLVERS = re.compile(r"bdf|adams|adjoint|newton|dae|algebra_solver|solve_powell|laplace_")
_SUNDIALS = "cvodes idas kinsol sundials nvector/serial sunmatrix/band sunmatrix/dense"
_SUNDIALS += " sunlinsol/band sunlinsol/dense sunnonlinsol/newton sunnonlinsol/fixedpoint"
_CMDSTAN_HEADERS = (
    "stan/src",
    "stan/lib/rapidjson_*",
    "stan/lib/stan_math",
    *(f"stan/lib/stan_math/lib/{one}" for one in ("eigen_*", "boost_*", "tbb_*/include")),
    *(f"stan/lib/stan_math/lib/sundials_*/{one}" for one in ("include", "src/sundials")),
)


_sources: dict[tuple[object, ...], "Source"] = {}
_libraries: dict[tuple[object, ...], bytes] = {}


class Declaration(NamedTuple):
    kind: str  # "int", "real", "complex" or "tuple"
    axes: int


@dataclass(frozen=True)
class Source:
    """A program with its includes written out."""

    name: str  # of its file, for Stan's messages
    text: str
    canonical: str  # the same without comments, in stanc's own layout
    inputs: dict[str, Declaration]  # its data block
    files: dict[Path, bytes]  # its own and those that it includes, as they were read


@dataclass(frozen=True)
class Toolchain:
    stanc: Path
    headers: tuple[Path, ...]
    sundials: tuple[Path, ...]  # archives or C files, for stiff and algebraic solvers

    def read(self, path: Path) -> Source:
        """Check the program in a file."""
        try:
            files, text = {path: path.read_bytes()}, path.read_text("utf-8-sig", "replace")
        except OSError as error:
            raise InputError(f"Cannot read the Stan program {path}: {error.strerror}.") from None
        with TemporaryDirectory() as folder:
            copy = Path(folder, "model.stan")
            copy.write_text(text, encoding="utf-8")
            common: list[str | Path] = [self.stanc, copy, f"--filename-in-msg={path.name}"]
            common.append(f"--include-paths={path.absolute().parent}")
            facts = json.loads(_run([*common, "--info"], f"Stan cannot read {path}"))
            layout = "--auto-format", "--canonicalize=includes,strip-comments"
            canonical = _run([*common, *layout], f"Stan cannot read {path}")
        whole = canonical if facts["included_files"] else text
        inputs = {
            name: Declaration(
                kind if isinstance(kind := one["type"], str) else "tuple", one["dimensions"]
            )
            for name, one in facts["inputs"].items()
        }
        files |= {one: one.read_bytes() for one in map(Path, facts["included_files"])}
        return Source(path.name, whole, canonical, inputs, files)

    def library(self, source: Source) -> bytes:
        """The compiled program. Of all the processes that share a cache, one compiles it."""
        compiler = shlex.split(os.environ.get("CXX") or "c++")
        version = _run([self.stanc, "--version"], "stanc does not run")
        shared = _PRELUDE.read_text(), version, compiler, FLAGS, sys.platform, platform.machine()
        own = source.name, source.text, _BRIDGE.read_text()
        with _cache_folder(_digest(shared)) as cache:
            with _in_turn(cached := cache / f"{_digest(own)}.so"):
                if not cached.exists():
                    with TemporaryDirectory(dir=cache) as folder:
                        self._compile(source, compiler, Path(folder)).replace(cached)
            return cached.read_bytes()

    def _compile(self, source: Source, compiler: list[str], folder: Path) -> Path:
        program, built = folder / "model.stan", folder / "model.so"
        program.write_text(source.text, encoding="utf-8")
        named = "--name=imported_model", f"--filename-in-msg={source.name}"
        _run([self.stanc, program, *named], f"Stan cannot translate {source.name}")
        command = [*compiler, *FLAGS, *(f"-I{one}" for one in self.headers)]
        failure = (
            f"Compiling {source.name} failed. Stan needs a C++17 compiler, such as g++, as `c++` "
            "on the PATH or named by CXX"
        )
        prelude = folder.parent / _PRELUDE.name
        with _in_turn(prelude):
            # This takes as long as one program, and then halves the time of each.
            wanted = len(list(folder.parent.glob("*.so"))) >= _BEFORE_PRECOMPILING
            if not (precompiled := prelude.with_suffix(".hpp.gch")).exists() and wanted:
                shutil.copyfile(_PRELUDE, prelude)
                _run([*command, "-x", "c++-header", prelude, "-o", built], failure)
                built.replace(precompiled)
        inputs = "-include", prelude if precompiled.exists() else _PRELUDE, f"-I{folder}", _BRIDGE
        solvers = (
            self._solvers(command, built, failure) if _SOLVERS.search(source.canonical) else ()
        )
        _run([*command, "-shared", *inputs, *solvers, "-o", built], failure)
        return built

    def _solvers(self, command: list[str], scratch: Path, failure: str) -> tuple[Path, ...]:
        """SUNDIALS. CmdStan's is compiled anew, since its archives cannot go into a library."""
        if not any(path.suffix == ".c" for path in self.sundials):
            return self.sundials
        cached = scratch.parents[1] / "sundials.o"
        with _in_turn(cached):
            if not cached.exists():
                options = ["-include", "stan_sundials_printf_override.hpp", "-r", "-nostdlib"]
                sources = [word for path in self.sundials for word in ("-xc", str(path))]
                _run([*command, *options, *sources, "-o", scratch], failure)
                scratch.replace(cached)
        return (cached,)


def read(path: Path) -> Source:
    """The program in a file. No tool is run while it and its includes stay as they were."""
    require_posix("Stan")
    key = path.absolute(), _environment()
    with suppress(KeyError, OSError):
        if all(one.read_bytes() == was for one, was in _sources[key].files.items()):
            return _sources[key]
    source = _sources[key] = find_toolchain().read(path)
    return source


def library(source: Source) -> bytes:
    """The compiled program, which this process keeps for the next data set."""
    if (key := (source.name, source.text, _environment())) not in _libraries:
        _libraries[key] = find_toolchain().library(source)
    return _libraries[key]


def _environment() -> tuple[str | None, ...]:
    return tuple(map(os.environ.get, ("CMDSTAN", "CXX", "COMPSTAT_CACHE")))


def find_toolchain() -> Toolchain:
    """The CmdStan that CMDSTAN names, else the newest in the usual places, else the extra's."""
    if named := os.environ.get("CMDSTAN"):
        if not Path(named, "bin/stanc").exists():
            raise InputError(f"CMDSTAN is {named}, which is not a built CmdStan: no bin/stanc.")
        return _cmdstan(Path(named))
    installed = sorted(Path.home().glob(".cmdstan/cmdstan-*/bin/stanc"))
    if found := [*installed, *Path(sys.prefix).glob("bin/cmdstan/bin/stanc")]:
        return _cmdstan(found[-1].parents[1])
    if (spec := find_spec("httpstan")) and spec.origin:
        home = Path(spec.origin).parent
        return Toolchain(home / "stanc", (home / "include",), tuple(sorted(home.glob("lib/*.a"))))
    raise InputError(
        "Stan programs need Stan: pip install 'compstat-dist[stan]', or set CMDSTAN to the folder "
        "of a CmdStan."
    )


def _cmdstan(home: Path) -> Toolchain:
    headers = tuple(path for pattern in _CMDSTAN_HEADERS for path in home.glob(pattern))
    patterns = (f"stan/lib/stan_math/lib/sundials_*/src/{one}/[!f]*.c" for one in _SUNDIALS.split())
    sources = (path for one in patterns for path in home.glob(one) if "profiler" not in path.name)
    return Toolchain(home / "bin/stanc", headers, tuple(sorted(sources)))


@contextmanager
def _in_turn(target: Path) -> Iterator[None]:
    """Without locks each process compiles for itself, since a marker file could outlive a kill."""
    with ExitStack() as held:
        with suppress(OSError):
            held.enter_context(FileLock(target.with_suffix(".lock"), fallback_to_soft=False))
        yield


@contextmanager
def _cache_folder(name: str) -> Iterator[Path]:
    """Within it, a failure to write, as on a full quota, is blamed on that folder."""
    home = os.environ.get("COMPSTAT_CACHE") or user_cache_path("compstat-dist")
    folder = Path(home, "stan", name)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        yield folder
    except OSError as error:
        raise InputError(
            f"Compiled Stan programs cannot be kept in {folder}: {error.strerror}. Set "
            "COMPSTAT_CACHE to a folder that you can write."
        ) from None


def _digest(parts: tuple[object, ...]) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:32]


def _run(command: list[str | Path], failure: str) -> str:
    """What the tool prints; or an error that opens with `failure`, and goes on in its words."""
    try:
        done = subprocess.run(command, capture_output=True, text=True, errors="replace")
    except OSError as error:
        raise InputError(f"{failure}: {command[0]}: {error.strerror}.") from None
    if done.returncode:
        lines = (done.stderr or done.stdout).strip().splitlines()
        shown = [line for line in lines if "error: " in line and "collect2" not in line] or lines
        raise InputError("\n".join([f"{failure}:", *(one[:300] for one in shown[:_SHOWN_LINES])]))
    return done.stdout
