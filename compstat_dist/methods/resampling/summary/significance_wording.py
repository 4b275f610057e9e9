"""The methods of a permutation test or a Monte Carlo test, in words."""

from collections.abc import Iterator

from compstat_dist.methods.resampling.summary import study_wording as study
from compstat_dist.methods.resampling.summary.significance import tested_alternative
from compstat_dist.results.wording import counted, percent, quoted, stopping_rule
from compstat_dist.store.reader import Snapshot

_TAILS = {
    "two-sided": "two-sided, with twice the smaller tail as its p-value",
    "absolute": "two-sided, by the statistic's distance from {centre:g}",
    "greater": "one-sided, on the upper tail: large values of the statistic count as extreme",
    "less": "one-sided, on the lower tail: small values of the statistic count as extreme",
}


def permutation_test(snapshot: Snapshot, level: float) -> Iterator[str]:
    yield from study.data_sentences(snapshot)
    yield study.statistic_sentence(snapshot, _statistic(snapshot))
    yield f"Its null distribution came from {_exchange(snapshot)}."
    done, total = snapshot.attributes["progress"]["done"], snapshot.result["arrangements"]
    if not snapshot.result["exact"]:
        yield from _sampled(snapshot, level, "random permutation")
    elif done < total:
        yield f"Enumerating {done:,} of the {total:,} arrangements only bounds the p-value."
    else:
        yield f"The test enumerated every arrangement ({total:,}), with no Monte Carlo error."
    yield from _tails(snapshot)


def monte_carlo_test(snapshot: Snapshot, level: float) -> Iterator[str]:
    yield from study.data_sentences(snapshot)
    yield study.statistic_sentence(snapshot, study.statistic_phrase(snapshot))
    yield "Its null distribution came from simulating a model supplied by the analyst."
    yield from _sampled(snapshot, level, "simulated data set")
    yield from _tails(snapshot)


def _flips_signs(snapshot: Snapshot) -> bool:
    """Of a statistic that is no formula."""
    settings = snapshot.settings
    alone = study.sample_count(snapshot) == 1 and settings["by"] is None
    return alone and (settings["kind"] == "paired" or settings["statistic"] == "t")


def _statistic(snapshot: Snapshot) -> str:
    settings = snapshot.settings
    name = settings["statistic"]
    if study.is_formula(snapshot):
        kind = "t" if "coefficients/coefficient" in snapshot else "F"
        return (
            f"the {'cluster-robust ' * (settings['clusters'] is not None)}{kind} of the term "
            f"{quoted(settings['term'])} in the least-squares fit of {quoted(name)}"
        )
    if name == "mean_difference" and _flips_signs(snapshot):
        return "the mean"
    if name == "t" and not _flips_signs(snapshot):
        return "the paired t statistic ({first} minus {second})".format(**study.sides(snapshot))
    return study.statistic_phrase(snapshot)


def _exchange(snapshot: Snapshot) -> str:
    settings = snapshot.settings
    kind, levels = settings["kind"], snapshot.result.get("levels", {})
    clusters = study.units(snapshot, "clusters") if settings["clusters"] is not None else ""
    within = f" within {study.units(snapshot, 'strata')}" * (settings["strata"] is not None)
    together = f", together in each of the {clusters}" * bool(clusters)
    whole = f", with each of the {clusters} moving whole" * bool(clusters)
    if study.is_formula(snapshot):
        residuals = "the residuals of the model without that term"
        if clusters or kind == "paired":
            return f"flipping the signs of {residuals}{together}"
        return f"permuting {residuals}{within} (Freedman and Lane's method)"
    if _flips_signs(snapshot):
        return f"flipping the observations' signs{together}"
    if kind == "paired":
        noun = "pair" if levels.get("by", study.sample_count(snapshot)) == 2 else "matched set"
        pairs = counted(levels["pairs"], noun) if "pairs" in levels else f"{noun}s"
        matched = (
            "" if settings["strata"] is None else study.column_of(snapshot, "strata", "matched by")
        )
        return f"exchanging the observations within {pairs}{matched}{together}"
    if settings["by"] is not None and (kind == "association" or settings["value"] is None):
        return f"permuting {quoted(settings['by'])} against the other data{within}{whole}"
    if kind == "association":
        return f"permuting one variable against the other data{within}{whole}"
    between = "samples" if settings["by"] is None else "groups"
    return f"permuting the observations between the {between}{within}{whole}"


def _sampled(snapshot: Snapshot, level: float, noun: str) -> Iterator[str]:
    made = counted(snapshot.attributes["progress"]["done"], noun)
    yield (
        f"The test used {made}. A tail's probability is (k + 1)/(B + 1), where k of the B "
        f"replicates are at least as extreme as the data, and its {percent(level)} "
        "Clopper–Pearson interval shows only the Monte Carlo error."
    )
    yield stopping_rule(snapshot, "n_resamples", "the p-value")


def _tails(snapshot: Snapshot) -> Iterator[str]:
    centre = snapshot.result.get("centre") or 0
    yield f"The test was {_TAILS[tested_alternative(snapshot)].format(centre=centre)}."
    if snapshot.length("original/output") > 1:
        yield (
            "P-values were adjusted for multiplicity by step-down max-T (family-wise error rate) "
            "and by Benjamini and Hochberg's method (false discovery rate)."
        )
