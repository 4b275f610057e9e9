"""A pilot: prior simulations that are all kept, with their summaries, in the group `pilot`."""

import math

import numpy as np

from compstat_dist.methods.abc.metric import Metric, fit_metric, plain_metric
from compstat_dist.methods.abc.origins import as_table
from compstat_dist.methods.abc.problem import Problem
from compstat_dist.methods.abc.simulation import Comparison, Request
from compstat_dist.methods.protocol import Readable, Round, Rows, Stretch, Tables, Work
from compstat_dist.methods.simulation.groups import between, join, read_group

PILOT_ROUND = 2**32


def plan_pilot(comparison: Comparison, done: int, total: int) -> Round:
    metric, batch = plain_metric(comparison.target.flat), min(comparison.batch, total)
    request = Request(math.inf, metric, batch, gaps=True, pilot=True)
    return Round(PILOT_ROUND, request.blocks(done, total), request, phase="pilot")


def run_pilot(comparison: Comparison, request: Request, work: Work) -> Rows:
    pieces = [
        {
            "number": one.first + np.arange(len(one.distances)),
            "draws": one.draws | comparison.origin.derive(one.draws, work),
            "stats": {"summaries": one.raw, "unscaled_distance": one.distances},
        }
        for one in comparison.run(request, work)
    ]
    return join(pieces)


def store_pilot(stretch: Stretch, done: int, total: int, tables: Tables) -> int:
    """Append the stretch's simulations; return how many there now are."""
    end = min(stretch.blocks.stop * stretch.round.shared.batch, total)
    kept = between(stretch.rows[0], done, end)
    tables.append("pilot", kept["draws"], ["simulation"])
    tables.append("pilot_stats", kept["stats"], ["simulation"])
    return end


def fit_to_pilot(problem: Problem, tables: Readable) -> tuple[Metric, np.ndarray]:
    """The metric from the first `problem.pilot` simulations, and their gaps under it."""
    comparison, count = problem.comparison, problem.pilot
    raw, table = tables.rows("pilot_stats/summaries", 0, count), None
    if problem.learn:
        table = as_table(comparison.origin.unknowns, read_group(tables, "pilot", 0, count))
    return fit_metric(problem.distance, comparison.target.flat, raw, table)
