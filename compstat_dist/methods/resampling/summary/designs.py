"""Warnings of a bootstrap's design: too few units for the way in which they are drawn."""

from collections.abc import Iterator

from compstat_dist.store.reader import Snapshot

_FEW_UNITS = 10  # in a stratum, on average
_FEW_WILD, _FEW_POISSON = 5, 100
_WILD = 'Give the statistic as a formula, such as "y ~ 1" or "y ~ group", with wild=True'


def design_doubts(snapshot: Snapshot) -> Iterator[str]:
    facts = snapshot.result
    if "units" not in facts:
        return
    unit, units, strata = (facts[key] for key in ("unit", "units", "strata"))
    scheme, stratified = facts.get("scheme"), snapshot.settings["strata"] is not None
    if facts["lone"]:
        mend = " Merge it with a similar stratum." * (scheme == "survey" and stratified)
        yield (
            f"A {'stratum' if stratified else 'sample'} of one {unit} is the same in every "
            f"resample, so the standard error and the interval leave out its uncertainty.{mend}"
        )
    elif scheme == "wild":
        if units <= _FEW_WILD:
            yield f"With only {units} {unit}s, even the wild bootstrap is rough."
    elif scheme == "survey":
        if (freedom := units - strata) < _FEW_UNITS:
            yield (
                f"The design has only {freedom} degrees of freedom. `sd` allows for that, but the "
                "intervals are too narrow; summary(simultaneous=True) widens them."
            )
        elif (worth := facts["effective_clusters"]) <= _FEW_UNITS:
            yield _uneven(unit, worth)
    elif scheme == "poisson" and units < _FEW_POISSON:
        yield (
            f"Poisson weights suit many {unit}s, and there are only {units}. Reduce the table to "
            f"a row for each {unit}, and bootstrap that in memory."
        )
    elif (stratified or unit != "row") and units <= _FEW_UNITS * strata:
        where, what = f" in {strata:,} strata" if stratified else "", "a standard error"
        if facts["samples"] > 1:
            where, what = f"{where} in one sample", "that sample's standard error"
        yield (
            f"With only {units:,} {unit}s{where}, the bootstrap understates {what} by about "
            f"{1 - (1 - strata / units) ** 0.5:.0%} or more, and its intervals are too narrow."
            + _remedy(snapshot, stratified)
        )
    elif scheme == "poisson" and (worth := facts["effective_clusters"]) <= _FEW_UNITS:
        yield _uneven(unit, worth)
    elif unit == "cluster" and (worth := facts["effective_clusters"]) <= _FEW_UNITS:
        yield (
            f"The clusters differ so much in size that they count as about {worth:.0f} equal ones. "
            "Unless the statistic weights them equally, its intervals may be far too narrow."
            + _remedy(snapshot, stratified)
        )


def _uneven(unit: str, worth: float) -> str:
    return (
        f"By their sizes and weights, the {unit}s of the data, or of one group, count as about "
        f"{worth:.0f} equal ones. The intervals may be far too narrow."
    )


def _remedy(snapshot: Snapshot, stratified: bool) -> str:
    if stratified:
        return " Give `weights`, if only of 1, for the rescaled bootstrap of a survey."
    if snapshot.result["unit"] != "cluster":
        return ""
    return " Use wild=True." if "slopes" in snapshot.result else f" {_WILD}."
