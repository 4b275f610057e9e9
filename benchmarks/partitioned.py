"""A ratio by user, of a folder of Parquet files, on two workers. Each job is a fresh process.

A file has a million rows. There is a user for each 100 rows, whose rows are spread over all files.
"""

import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import psutil

from benchmarks.report import Reading

FILE_ROWS = 10**6
_JOB = """
import sys
import compstat_dist as cs

design = {"columns": ["spend", "visits"], "clusters": "user", "n_resamples": 1000}
options = {"seed": 1, "scheduler": "local", "workers": 2, "store": sys.argv[1] + ".zarr"}
assert cs.bootstrap(sys.argv[1], "ratio_of_means", **design, **options).summary()["sd"].item() > 0
"""


def write(folder: Path, files: int) -> None:
    folder.mkdir()
    rng = np.random.default_rng(0)
    for number in range(files):
        user = rng.integers(files * FILE_ROWS // 100, size=FILE_ROWS)
        visits = rng.integers(1, 6, FILE_ROWS)
        spend = np.round(visits * rng.exponential(1 + user % 5), 2)
        table = pd.DataFrame({"user": user, "visits": visits, "spend": spend})
        table.to_parquet(folder / f"part-{number:03}.parquet")


def cost(folder: Path) -> tuple[float, float]:
    """The seconds, and the greatest resident MB that any one process was seen to have."""
    began, peak = time.perf_counter(), 0
    with subprocess.Popen([sys.executable, "-c", _JOB, folder]) as child:
        while child.poll() is None:
            with suppress(psutil.Error):
                family = [top := psutil.Process(child.pid), *top.children(recursive=True)]
                peak = max(peak, *(one.memory_info().rss for one in family))
            time.sleep(0.1)
    if child.returncode:
        raise RuntimeError("The job failed.")
    return time.perf_counter() - began, peak / 1e6


def run(folder: Path) -> Iterator[Reading]:
    seconds = []
    for files in (10, 100):
        write(own := folder / f"{files}", files)
        took, peak = cost(own)
        seconds.append(took)
        yield Reading(f"1,000 resamples of {files * FILE_ROWS:,} rows", took, "s")
        yield Reading("    the largest process", peak, "MB", 1000)
    yield Reading("Growth of the time", seconds[1] / seconds[0], "times", 12)
