"""Rejection sampling (von Neumann, 1951): keep x with probability f(x) / (M q(x))."""

import math
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from compstat_dist.errors import InputError
from compstat_dist.inference.failures import require_success, store_failures
from compstat_dist.inference.groups import append_sample
from compstat_dist.inference.method import BlockResults, Method, Progress, Round, Tables, Work
from compstat_dist.inference.rows import join
from compstat_dist.inference.stopping import plausible_hits, rejection_cap
from compstat_dist.methods.integration.calls import BatchFunction
from compstat_dist.models.distributions import Distribution
from compstat_dist.records import record

# By how much a log ratio may exceed a tight bound: what changes no probability by a millionth,
# and the rounding of large terms.
_SLACK, _ROUNDING = 1e-6, 16 * float(np.finfo(float).eps)
_NEGLIGIBLE = math.log(1e-3)  # of the largest density, at the edge of the proposal's support


@record
class ProposalsState:
    proposals: int = 0
    accepted: int = 0
    largest: float = -math.inf  # log ratio seen
    breach: str | None = None  # the error, once the bound has failed
    edge: str | None = None  # a point outside the proposal's support where the target has mass


@record
class ProposalRows:
    x: np.ndarray  # the accepted proposals
    number: np.ndarray
    largest: np.ndarray  # by block
    breach: Any  # the first block that has one, and its error
    edge: str | None


@dataclass
class Rejection(Method[ProposalsState]):
    """Proposes until `draws` are accepted, or until the cap.

    The bound is checked on the whole of every batch that the run uses.
    """

    name = "rejection_sample"
    version = 1

    log_density: BatchFunction
    proposal: Distribution
    log_bound: float
    draws: int
    cap: int | None
    batch: int

    def start(self) -> ProposalsState:
        return ProposalsState()

    def _limit(self, state: ProposalsState) -> int:
        return rejection_cap(self.cap, self.draws, state.accepted)

    def plan(self, state: ProposalsState) -> Round | None:
        if state.breach:  # raised here, so that the withdrawal of the draws is committed first
            raise InputError(state.breach)
        done, limit = state.proposals, self._limit(state)
        if state.accepted >= self.draws or done >= limit:
            return None
        return Round(0, range(done // self.batch, -(-limit // self.batch)))

    def advance(self, shared: None, carry: None, work: Work) -> tuple[None, ProposalRows]:
        kept, numbers, largest, breaches, edge = [], [], [], [], None
        for block, rng in work:
            x = self.proposal.sample(self.batch, rng)
            log_f = self._evaluate(x, block * self.batch + np.arange(self.batch), work)
            log_q = self.proposal.log_density(x)
            with np.errstate(invalid="ignore"):  # two infinities at a pole of both: rejected
                ratio = np.nan_to_num(log_f - log_q, nan=-np.inf, posinf=np.inf, neginf=-np.inf)
            accepted = np.flatnonzero(ratio - self.log_bound > -rng.standard_exponential(len(x)))
            kept.append(x[accepted])
            numbers.append(block * self.batch + accepted)
            worst = int(ratio.argmax())
            largest.append(ratio[worst])
            slack = _SLACK + _ROUNDING * (abs(self.log_bound) + abs(log_q[worst]))
            if ratio[worst] == np.inf or ratio[worst] > self.log_bound + slack:
                breaches.append((block, self._breach(x[worst], ratio[worst])))
            if block == 0:
                edge = self._open_edge(x[log_f.argmax()], log_f.max(), work)
        first_breach = breaches[0] if breaches else None
        return None, ProposalRows(join(kept), join(numbers), np.array(largest), first_breach, edge)

    def _evaluate(self, x: np.ndarray, attempts: np.ndarray, work: Work) -> np.ndarray:
        """The log density, which is -inf where it failed."""
        result = self.log_density(x, (), work)
        if isinstance(result, Exception):
            work.fail("log density", result, attempts, {"x": x})
            return np.full(len(x), -np.inf)
        if (failed := np.isnan(result)).any():
            work.fail("log density", "returned NaN", attempts[failed], {"x": x[failed]})
            return np.where(failed, -np.inf, result)
        return result

    def _breach(self, x: np.ndarray, ratio: float) -> str:
        mend = (
            f"The bound must be at least {ratio:.10g}, and more if the ratio is larger elsewhere; "
            "if it has no maximum, use a proposal with heavier tails."
            if ratio < math.inf
            else "No bound can hold: use a proposal that has the same pole."
        )
        return (
            f"log_bound={self.log_bound:.10g} fails at x = {x}, where log_density(x) less the "
            f"proposal's log density is {ratio:.10g}. {mend} All draws are withdrawn; to use "
            "their store again, pass overwrite."
        )

    def _open_edge(self, best: np.ndarray, peak: float, work: Work) -> str | None:
        """A point just outside the proposal's support at which the target is far from zero."""
        proposal, points = self.proposal, []
        for bounds, outward in ((proposal.lower, -1), (proposal.upper, 1)):
            for element in np.flatnonzero(np.isfinite(bounds))[: self.batch]:
                point, bound = np.ravel(best).copy(), bounds[element]
                nudge = 1e-6 * abs(point[element] - bound) + np.spacing(abs(bound))
                point[element] = bound + outward * (1 if proposal.discrete[element] else nudge)
                points.append(point.reshape(proposal.shape))
        if not points or peak == -np.inf:
            return None
        x = np.array(points[: self.batch])
        # The function need not be defined there, so whatever goes wrong says that it is zero.
        with np.errstate(all="ignore"), suppress(InputError):
            values = self.log_density(x, (), work)
            if not isinstance(values, Exception) and (open_ := values > peak + _NEGLIGIBLE).any():
                return str(x[open_.argmax()])
        return None

    def merge(self, state: ProposalsState, results: BlockResults, tables: Tables) -> None:
        (rows,) = results.rows
        start = state.proposals
        end = min(results.blocks.stop * self.batch, self._limit(state))
        first = int(np.searchsorted(rows.number, start))
        last = first + self.draws - state.accepted - 1
        if last < len(rows.number):
            end = min(end, int(rows.number[last]) + 1)
        used = -(-end // self.batch)  # the blocks before this one
        if breached := rows.breach and rows.breach[0] < used:
            used = rows.breach[0] + 1
            end = used * self.batch
        store_failures(tables, results.failures, range(start, end))
        largest = float(rows.largest[: used - results.blocks.start].max())
        state.proposals, state.largest = end, max(state.largest, largest)
        state.edge = state.edge or rows.edge
        if breached:
            tables.drop("posterior")
            state.accepted, state.breach = 0, rows.breach[1]
            return
        x = rows.x[first : np.searchsorted(rows.number, end)]
        append_sample(tables, "posterior", {"x": x})
        state.accepted += len(x)
        require_success(tables, end, final=self.plan(state) is None)

    def progress(self, state: ProposalsState) -> Progress:
        return Progress(state.accepted, self.draws, "draws")

    def report(self, state: ProposalsState) -> dict[str, Any]:
        short = state.accepted < self.draws and not state.breach
        facts = {
            name: getattr(state, name) for name in ("proposals", "accepted", "largest", "edge")
        }
        return facts | {"capped": short and state.proposals >= self._limit(state)}

    def early_warning(self, state: ProposalsState) -> str | None:
        done, accepted, limit = state.proposals, state.accepted, self._limit(state)
        fruitless = not accepted and done >= min(1000, limit / 10)
        most = plausible_hits(accepted) * limit / max(done, 1)
        if not fruitless and most >= self.draws:
            return None
        return (
            f"Only {accepted:,} of the first {done:,} proposals were accepted, too few to reach "
            f"{self.draws:,} draws by the cap of {limit:,}. The largest log ratio seen is "
            f"{state.largest:.6g}, against log_bound={self.log_bound:.6g}. Use a tighter bound "
            "or a closer proposal, or raise proposals."
        )
