"""The methods of a filter, in words."""

from collections.abc import Iterator

from compstat_dist.methods.filters.summary.likelihoods import STATISTIC
from compstat_dist.results.wording import counted, percent, series_sentence
from compstat_dist.store.reader import Snapshot

_ANALYSES = {"square_root": "a square-root analysis", "perturbed": "perturbed observations"}


def kalman_filter(snapshot: Snapshot, level: float) -> Iterator[str]:
    yield series_sentence(snapshot)
    yield (
        f"A linear Gaussian state-space model{_states(snapshot)} was filtered{_smoothed(snapshot)} "
        "by the Kalman filter. Its log-likelihood is exact."
    )


def unscented_filter(snapshot: Snapshot, level: float) -> Iterator[str]:
    yield series_sentence(snapshot)
    yield (
        f"A state-space model{_states(snapshot)} was filtered{_smoothed(snapshot)} by the "
        f"unscented Kalman filter, with alpha = {snapshot.settings['alpha']:.4g}. Its "
        "log-likelihood takes the state as normal, and has no Monte Carlo error."
    )


def ensemble_filter(snapshot: Snapshot, level: float) -> Iterator[str]:
    settings = snapshot.settings
    inflation = "no inflation"
    if settings["inflation"] != 1:
        inflation = f"inflation by a factor of {settings['inflation']:g}"
    yield series_sentence(snapshot)
    yield (
        f"A state-space model{_states(snapshot)} was filtered by an ensemble Kalman filter of "
        f"{settings['members']:,} members, with {_ANALYSES[settings['analysis']]} and {inflation}."
    )
    yield _replicated(snapshot, level, "the mean of the normal approximations")


def particle_filter(snapshot: Snapshot, level: float) -> Iterator[str]:
    settings = snapshot.settings
    proposal = snapshot.result.get("proposal", settings["proposal"])
    yield series_sentence(snapshot)
    yield (
        f"A state-space model{_states(snapshot)} was filtered by a "
        f"{f'{proposal} ' * (proposal != 'auto')}particle filter of "
        f"{counted(settings['particles'], 'particle')}, with {settings['resampling']} resampling "
        f"whenever their effective number fell below {percent(settings['ess_threshold'])} of that."
    )
    yield _replicated(snapshot, level, "the log of the mean of the likelihood estimates")


def _states(snapshot: Snapshot) -> str:
    if "filtered/mean" not in snapshot:
        return ""
    return f" with {counted(snapshot.specs['filtered/mean'].shape[1], 'state variable')}"


def _smoothed(snapshot: Snapshot) -> str:
    return " and smoothed" * bool(snapshot.length("smoothed/mean"))


def _replicated(snapshot: Snapshot, level: float, pooled: str) -> str:
    if not (count := snapshot.length(STATISTIC)):
        return ""
    if count == 1:
        return "The log-likelihood is from one run of the filter, and so has no interval."
    return (
        f"The log-likelihood is {pooled} of {count:,} independent runs of the filter, with a "
        f"{percent(level)} Student interval for its Monte Carlo error."
    )
