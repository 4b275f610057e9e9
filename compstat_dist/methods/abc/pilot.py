"""A pilot: prior simulations that are all kept, with their summaries, in the group `pilot`."""

import math

import numpy as np

from compstat_dist.inference.groups import read_group
from compstat_dist.inference.method import ReadableTables, Round, Rows, Tables, Work
from compstat_dist.inference.rows import between, join
from compstat_dist.inference.simulation.sources import learning_targets
from compstat_dist.methods.abc.keeping import Keeper
from compstat_dist.methods.abc.metric import DistanceMetric, fit_metric
from compstat_dist.methods.abc.problem import Problem
from compstat_dist.methods.abc.simulation import Comparison, Request

PREPARING = 1  # the stage of the rounds that come before sampling


def plan_pilot(comparison: Comparison, done: int, total: int) -> Round:
    metric, batch = DistanceMetric(comparison.target.flat), min(comparison.batch, total)
    request = Request(math.inf, metric, batch, gaps=True, pilot=True)
    return Round(0, request.blocks(done, total), request, phase="pilot", stage=PREPARING)


def run_pilot(
    comparison: Comparison, request: Request, work: Work, keeper: Keeper | None = None
) -> Rows:
    pieces = [
        {
            "number": one.first + np.arange(len(one.distances)),
            "draws": one.draws | comparison.source.derive(one.draws, work),
            "stats": {"summaries": one.raw, "unscaled_distance": one.distances},
        }
        for one in comparison.run(request, work, keeper=keeper)
    ]
    return join(pieces)


def store_pilot(rows: Rows, start: int, stop: int, tables: Tables) -> None:
    kept = between(rows, rows["number"], start, stop)
    tables.append("pilot", kept["draws"], ["simulation"])
    tables.append("pilot_stats", kept["stats"], ["simulation"])


def fit_to_pilot(problem: Problem, tables: ReadableTables) -> tuple[DistanceMetric, np.ndarray]:
    """The metric from the first `problem.pilot` simulations, and their gaps under it."""
    comparison, count = problem.comparison, problem.pilot
    raw, table = tables.rows("pilot_stats/summaries", 0, count), None
    if problem.learn:
        table = learning_targets(comparison.source.unknowns, read_group(tables, "pilot", 0, count))
    return fit_metric(problem.distance, comparison.target.flat, raw, table)
