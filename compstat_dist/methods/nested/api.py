"""`nested_sampling`."""

from typing import Unpack

from compstat_dist.arguments import positive_number, whole_number
from compstat_dist.inference.requirements import evidence_space
from compstat_dist.launch import Job, RunOptions, public_method
from compstat_dist.methods.nested.sampler import Nested
from compstat_dist.models.model import Model, prior_identity, require_model

_FEWEST = 30  # live points, so that each side has some to fit a kernel to
_SCALAR_BATCH, _VECTORIZED_BATCH = 24, 512  # chains that step together


@public_method
def nested_sampling(
    model: Model,
    *,
    live_points: int = 1000,
    dlogz: float = 0.1,
    steps: int | None = None,
    batch: int | None = None,
    **options: Unpack[RunOptions],
) -> Job:
    """Estimate the evidence and the posterior by nested sampling (Skilling, 2006).

    `live_points` draws from the prior, which must be proper, climb the likelihood. In each round
    the lowest third die, and Markov chains find as many above them. A chain has `steps` steps; by
    default, as many as it takes to forget its start. `batch` chains step together on one worker
    (default 24, or 512 if the model is vectorised). The run ends once the best likelihood found,
    over all the prior mass that is left, would add less than `dlogz` to the log evidence.

    The summary has a row for each parameter and derived quantity, and `log_evidence`, which needs
    the likelihood's constants. Errors fall as 1 / √live_points, and count any correlation that the
    chains leave. Where a failure is recorded under `on_error="record"`, the likelihood is zero.

    >>> from scipy import stats
    >>> model = Model(
    ...     {"mu": stats.norm(0, 10)}, log_likelihood=lambda t: -0.5 * t["mu"] ** 2 - 0.91894
    ... )
    >>> row = nested_sampling(model, seed=1).summary().loc["log_evidence"]
    >>> bool(abs(row["estimate"] + 3.2265) < 4 * row["mcse"])
    True
    """
    require_model(model, "nested_sampling", "log_likelihood")
    space = evidence_space(model, "nested_sampling", "mcmc")
    live_points = whole_number("live_points", live_points, least=_FEWEST)
    dlogz = positive_number("dlogz", dlogz, 0.1)
    steps = None if steps is None else whole_number("steps", steps)
    usual = _VECTORIZED_BATCH if model.vectorized else _SCALAR_BATCH
    batch = whole_number("batch", usual if batch is None else batch)
    settings = {"live_points": live_points, "dlogz": dlogz, "steps": steps, "batch": batch}
    method = Nested(space, live_points, dlogz, steps, batch)
    settings["vectorized"] = model.vectorized
    code = {"log_likelihood": model.log_likelihood}
    return Job(method, settings, {}, prior_identity(model), code, model=model)
