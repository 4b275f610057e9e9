"""The options that every method takes."""

import os
from dataclasses import dataclass, fields
from typing import Any, Literal, TypedDict

import numpy as np

from compstat_dist.arguments import SEED_BITS, choice, is_number, whole_number
from compstat_dist.errors import InputError
from compstat_dist.system import can_isolate


class RunOptions(TypedDict, total=False):
    """The keywords, for type checkers. `docs/running.md` explains them."""

    seed: int | np.random.Generator | None
    store: str | os.PathLike[str] | None
    overwrite: bool
    allow_changed_code: bool
    scheduler: Any
    workers: int | None
    progress: bool | None
    max_time: float | None
    on_error: Literal["raise", "record"]
    timeout: float | None


@dataclass
class Options:
    """The keywords, checked."""

    seed: Any = None
    store: str | os.PathLike[str] | None = None
    overwrite: bool = False
    allow_changed_code: bool = False
    scheduler: Any = None
    workers: int | None = None
    progress: bool | None = None
    max_time: float | None = None
    on_error: str = "raise"
    timeout: float | None = None

    def __post_init__(self) -> None:
        if isinstance(self.seed, np.random.Generator):
            self.seed = self.seed.integers(2**53)
        if self.seed is not None:
            self.seed = whole_number("seed", self.seed, least=0, most=2**SEED_BITS)
        if self.workers is not None:
            self.workers = whole_number("workers", self.workers)
        for name in ("overwrite", "allow_changed_code", "progress"):
            if not isinstance(getattr(self, name), bool | np.bool_ | None):
                raise InputError(f"{name} must be true or false, not {getattr(self, name)!r}.")
        for name in ("max_time", "timeout"):
            value = getattr(self, name)
            if value is not None and not (is_number(value) and value > 0):
                raise InputError(f"{name} must be a positive number of seconds, not {value!r}.")
        choice("on_error", self.on_error, ("raise", "record"))
        if isinstance(self.scheduler, str):
            if ":" not in self.scheduler and self.scheduler not in ("sync", "local"):
                raise InputError(
                    f"scheduler must be 'sync', 'local' or an address such as "
                    f"'tcp://127.0.0.1:8786', not {self.scheduler!r}."
                )
        elif self.scheduler is not None and not any(
            hasattr(self.scheduler, sign) for sign in ("scheduler_info", "scheduler_address")
        ):
            raise InputError(
                "scheduler must be 'sync', 'local', an address, or a dask Client or cluster, "
                f"not {self.scheduler!r}."
            )
        if self.scheduler in (None, "local"):
            can_isolate(self.timeout)  # to refuse it before any worker starts
        if self.timeout is not None and self.scheduler == "sync":
            raise InputError(
                "timeout needs a separate process to end, and scheduler='sync' has none. "
                "Leave one of them out."
            )


OPTION_NAMES = tuple(field.name for field in fields(Options))
