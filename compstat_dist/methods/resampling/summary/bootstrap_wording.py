"""The methods of a bootstrap, in words."""

from collections.abc import Iterator

from compstat_dist.methods.resampling.summary import study_wording as study
from compstat_dist.methods.resampling.wild import FEW_CLUSTERS
from compstat_dist.results.wording import counted, percent, quoted, stopping_rule
from compstat_dist.store.reader import Snapshot

_INTERVALS = {
    "bca": "bias-corrected and accelerated (BCa) intervals",
    "percentile": "percentile intervals",
    "basic": "basic (reflected percentile) intervals",
    "normal": "normal intervals from the bootstrap standard error",
    "studentized": "studentised (bootstrap-t) intervals",
    "inverted": "intervals from inverting the bootstrap test",
}


def design_sentences(snapshot: Snapshot) -> Iterator[str]:
    yield from study.data_sentences(snapshot)
    noun = "coefficients" if study.is_formula(snapshot) else "outputs"
    yield study.statistic_sentence(snapshot, _statistic(snapshot), noun)
    if snapshot.settings.get("weights") is not None:
        column = study.column_of(snapshot, "weights", "from")
        equal = not isinstance(snapshot.settings["weights"], str)
        yield f"Observations had {'equal ' * equal}sampling weights{column}."
    resamples = counted(snapshot.length("replicates/statistic"), "resample")
    yield f"The bootstrap made {resamples} by {_scheme(snapshot)}."
    yield stopping_rule(snapshot, "n_resamples", "every standard error")


def _statistic(snapshot: Snapshot) -> str:
    if not study.is_formula(snapshot):
        return study.statistic_phrase(snapshot)
    settings = snapshot.settings
    term = "" if settings["term"] is None else f", for the term {quoted(settings['term'])}"
    return f"the least-squares fit of {quoted(settings['statistic'])}{term}"


def _scheme(snapshot: Snapshot) -> str:
    settings, facts = snapshot.settings, snapshot.result
    scheme, clustered = facts.get("scheme"), settings["clusters"] is not None
    # Otherwise `units` is of one sample among several.
    count = facts.get("units") if facts.get("samples") == 1 else None
    drawn = study.units(snapshot, "clusters", count) if clustered else "observations"
    if settings["simulator"] is not None:
        return "simulating from a model supplied by the analyst (the parametric bootstrap)"
    if scheme == "wild":
        weights = "Webb's six-point" if facts["units"] <= FEW_CLUSTERS else "Rademacher"
        return (
            f"multiplying the residuals by {weights} weights, one for each of the {drawn} (the "
            "wild bootstrap)"
        )
    if scheme == "poisson":
        return f"giving each of the {drawn} an independent Poisson(1) weight"
    within = ""
    if settings["strata"] is not None:
        within = f" within {study.units(snapshot, 'strata')}"
    domains = settings.get("weights") is not None and settings["by"] is not None
    if study.sample_count(snapshot) > 1 and not domains:
        within += f", separately for each {'sample' if settings['by'] is None else 'group'}"
    if scheme == "survey":
        return (
            f"drawing from the {drawn} with replacement{within}, each time one fewer than there "
            "are, and rescaling the weights (Rao and Wu's survey bootstrap)"
        )
    if (length := settings["block_length"]) is not None:
        kind = settings["block_kind"]
        mean = "mean " * (kind == "stationary")
        return f"drawing blocks of {mean}length {length:g}{within} (the {kind} block bootstrap)"
    return f"drawing {'from the ' * clustered}{drawn} with replacement{within}"


def interval_sentences(
    snapshot: Snapshot, level: float, interval: str | None, exceptions: str
) -> Iterator[str]:
    """No `interval` means a simultaneous band. `exceptions` ends the sentence on intervals."""
    if interval is None:
        kind = "studentised " * ("replicates/standard_error" in snapshot)
        yield (
            f"The intervals form a simultaneous {percent(level)} band for all the outputs, from "
            f"the greatest {kind or 'standardised '}deviation in each resample."
        )
    else:
        yield f"The results have {percent(level)} {_INTERVALS[interval]}{exceptions}."
    if snapshot.settings.get("wild"):
        robust = "heteroscedasticity" if snapshot.settings["clusters"] is None else "cluster"
        yield (
            f"P-values are two-sided, from the {robust}-robust t with the null hypothesis of a "
            "zero coefficient imposed."
        )
