"""The summary and warnings of a test from replicates of its statistic."""

from collections.abc import Iterator

import numpy as np

from compstat_dist.methods.resampling import pvalues
from compstat_dist.methods.resampling.multiplicity import false_discovery
from compstat_dist.methods.resampling.stored import Replicates
from compstat_dist.methods.resampling.summary.replicates import (
    data_warnings,
    replicates_of,
    subject,
)
from compstat_dist.results.elements import wanted_places
from compstat_dist.results.general_warnings import precision_warnings
from compstat_dist.results.table import COLUMNS, Block, Columns
from compstat_dist.store.reader import Snapshot

_FEW_EXTREME = 10  # replicates in a tail, for a p-value that is off by a third
_USUAL_LEVEL = 0.05
_ADJUSTED = ("fwer", "mcse_fwer", "fdr", "mcse_fdr")
_UNLIKE = 4  # times the spread of one output's replicates over another's


def tested_alternative(snapshot: Snapshot) -> str:
    """The one that was tested, which for a statistic such as F need not be the one asked for."""
    return str(snapshot.result.get("alternative", snapshot.settings["alternative"]))


def _remaining(snapshot: Snapshot, replicates: Replicates) -> int:
    done = snapshot.length("maxima/score") if "counts/beyond" in snapshot else replicates.stored
    return int(snapshot.result["arrangements"] - done) if snapshot.result["exact"] else 0


def _pvalues(
    snapshot: Snapshot, tails: np.ndarray, count: int, level: float | None = None
) -> pvalues.PValue:
    replicates = replicates_of(snapshot)
    if snapshot.result["exact"]:
        found = pvalues.enumerated(tails, count, _remaining(snapshot, replicates))
    else:
        found = pvalues.sampled(tails, count, level)
    return pvalues.PValue(*np.where(np.isnan(replicates.observed), np.nan, found))


def _adjusted(snapshot: Snapshot) -> Columns:
    """Of several outputs with some replicates. No adjusted p-value is below the plain one."""
    replicates, alternative = replicates_of(snapshot), tested_alternative(snapshot)
    count, counts = replicates.tally(alternative)
    step_down = replicates.ranking(alternative).step_down(counts)[None]
    plain, joint = (
        _pvalues(snapshot, tails, count) for tails in (counts.tails(alternative), step_down)
    )
    fwer = np.where(joint.estimate < plain.estimate, plain, joint)[[0, 3]]
    fdr = false_discovery(plain.estimate, plain.mcse)
    return dict(zip(_ADJUSTED, (*fwer, *fdr), strict=True))


def summary(snapshot: Snapshot, level: float) -> list[Block]:
    """A row for each output's statistic, and then one for its p-value."""
    replicates = replicates_of(snapshot)
    if not replicates.labels:
        return [Block(["statistic", "pvalue"], {})]
    (places,) = wanted_places(snapshot, [len(replicates.labels)], rows_each=2)
    several, of_pvalues = len(replicates.labels) > 1, {}
    if several and replicates.stored:
        of_pvalues = snapshot.remembered(_adjusted, _adjusted)
    count, tails = replicates.tails(tested_alternative(snapshot))
    if count:
        pvalue = _pvalues(snapshot, tails, count, level)
        of_pvalues = of_pvalues | pvalue._asdict() | {"sd": pvalue.mcse}
    names = [*COLUMNS, *_ADJUSTED * several]
    columns = {name: np.full((len(places), 2), np.nan) for name in names}
    columns["estimate"][:, 0], columns["mcse"][:, 0] = replicates.observed[places], 0.0
    for name, values in of_pvalues.items():
        columns[name][:, 1] = values[places]
    if "coefficients/coefficient" in snapshot:
        fitted = snapshot.read("coefficients/coefficient")[places]
        columns["coefficient"] = np.column_stack([fitted, np.nan * fitted])
    suffixes = (_suffix(replicates.labels[place]) if several else "" for place in places)
    labels = [name + suffix for suffix in suffixes for name in ("statistic", "pvalue")]
    return [Block(labels, {name: column.ravel() for name, column in columns.items()})]


def _suffix(label: str) -> str:
    return label.removeprefix("statistic") if label.startswith("statistic[") else f"[{label}]"


def warnings(snapshot: Snapshot) -> list[str]:
    replicates = replicates_of(snapshot)
    found = list(data_warnings(snapshot, replicates))
    if several := len(replicates.labels) > 1 and replicates.stored:
        adjusted = snapshot.remembered(_adjusted, _adjusted)
    count, tails = replicates.tails(tested_alternative(snapshot))
    if not count:
        return found
    if "counts/beyond" in snapshot and replicates.stored < snapshot.length("maxima/score"):
        found.append(
            f"With {len(replicates.labels):,} outputs, only the first {replicates.stored:,} "
            f"replicates are stored. The p-values rest on all {count:,}, whose counts and maxima "
            "are kept."
        )
    if _remaining(snapshot, replicates):
        return [
            *found,
            "The arrangements enumerated so far are not a random sample, so there is no p-value "
            "yet; `lower` and `upper` are its certain bounds. Run the same call again to finish.",
        ]
    if count > 1 and (tied := replicates.tails("two-sided")[1].min(axis=0) == count).any():
        found.append(
            f"Every replicate of {subject(replicates, tied)} equals the observed value, so the "
            "test can detect nothing. Check that the data vary, and that the statistic sees it."
        )
    if tested_alternative(snapshot) == "two-sided":
        found += _one_sided(snapshot, replicates, tails / count)
    if several:
        plain = _pvalues(snapshot, tails, count).estimate
        found += _multiplicity(snapshot, replicates, plain, adjusted)
    if not snapshot.result["exact"]:
        return [*found, *_sampling_doubts(snapshot, replicates, count, tails)]
    if len(tails) / count > _USUAL_LEVEL:
        found.append(
            f"The design allows {count} arrangement{'s' * (count > 1)}, so no data could give a "
            f"p-value below {min(1, len(tails) / count):.3g}."
        )
    return found


def _multiplicity(
    snapshot: Snapshot, replicates: Replicates, plain: np.ndarray, adjusted: Columns
) -> Iterator[str]:
    raw, fwer, fdr = (
        np.count_nonzero(one <= _USUAL_LEVEL) for one in (plain, adjusted["fwer"], adjusted["fdr"])
    )
    if raw <= fwer:
        return
    sentence = (
        f"{raw:,} of the {np.count_nonzero(~np.isnan(plain)):,} p-values are 0.05 or less, but "
        f"chance alone gives some that small. Allowing for their number leaves {fwer:,} by the "
        f"column `fwer`, and {fdr:,} by `fdr`."
    )
    if snapshot.result.get("centre") is None or snapshot.result.get("has_units"):
        low, high = np.quantile(replicates.some, [0.1, 0.9], axis=0, method="nearest")
        with np.errstate(invalid="ignore"):
            spreads = (high - low)[high > low]
        if len(spreads) and spreads.max() > _UNLIKE * spreads.min():
            sentence += (
                " The outputs differ much in scale, and `fwer` favours the widest. A standardised "
                "statistic, such as a t, treats them alike."
            )
    yield sentence


def _one_sided(snapshot: Snapshot, replicates: Replicates, tails: np.ndarray) -> Iterator[str]:
    """Of statistics such as F, χ² or a distance, which are near zero where there is no effect."""
    if snapshot.settings["statistic"] != "a function":
        return
    for alternative, sign, toward_zero in (("greater", 1, tails[1]), ("less", -1, tails[0])):
        chosen = pvalues.looks_one_sided(sign * replicates.some, toward_zero)
        if (chosen := chosen & (sign * replicates.observed >= -replicates.tolerance)).any():
            yield (
                f"The replicates of {subject(replicates, chosen)} keep to one side of zero and "
                "trail away from it, as those of F or a distance do. A two-sided test doubles "
                "the p-value, and also takes a value near zero for an effect. If only values far "
                f'from zero show one, use alternative="{alternative}".'
            )


def _sampling_doubts(
    snapshot: Snapshot, replicates: Replicates, count: int, tails: np.ndarray
) -> Iterator[str]:
    if (chosen := (tails.min(axis=0) < _FEW_EXTREME) & ~np.isnan(replicates.observed)).any():
        arrangements = snapshot.result.get("arrangements")
        mend = "Raise n_resamples" if snapshot.settings["mcse"] is None else "Lower mcse"
        yield (
            f"Fewer than {_FEW_EXTREME} of the {count:,} replicates of "
            f"{subject(replicates, chosen)} are as extreme as the data, so the p-value is rough, "
            f"and the exact one may be far smaller. {mend}"
            + (f"; n_resamples={arrangements:,} makes the test exact." if arrangements else ".")
        )
    error = pvalues.sampled(tails, count).mcse.max()
    yield from precision_warnings(snapshot, error, "n_resamples")
