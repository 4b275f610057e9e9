"""The sentences for a paper's methods: putting them together, and phrases that families share."""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from compstat_dist.errors import printable
from compstat_dist.results.families import summary_module
from compstat_dist.store.reader import Snapshot
from compstat_dist.store.status import extent_of, status_of
from compstat_dist.version import __version__

_NAMED, _PRIORS = 6, 8  # entries of a list, and different priors, that a sentence spells out
_LONGEST_NAME = 80
_UNFINISHED = {
    "running": "The run is still going, and has done {}.",
    "partial": "The run is incomplete: it stopped after {}.",
    "failed": "The run failed after {}.",
}


def methods_paragraph(snapshot: Snapshot, level: float, **choices: Any) -> str:
    """The method's own sentences, between those that any run may have."""
    with snapshot.reading():
        own = list(summary_module(snapshot).methods_text(snapshot, level, **choices))
    sentences = [*_shortfall(snapshot), *own, *_failures(snapshot), _software(snapshot)]
    return printable(" ".join(filter(None, sentences)), one_line=True)


def _shortfall(snapshot: Snapshot) -> Iterator[str]:
    if sentence := _UNFINISHED.get(status_of(snapshot)):
        yield sentence.format(extent_of(snapshot))
        yield "It may not have reached every step that is described here."


def _failures(snapshot: Snapshot) -> Iterator[str]:
    if count := snapshot.length("failures/attempt"):
        yield f"At least {counted(count, 'call')} of the supplied code failed."


def _software(snapshot: Snapshot) -> str:
    """A run that is made within an item has no versions, and is of this one."""
    version = snapshot.attributes.get("versions", {}).get("compstat-dist", __version__)
    software = f"compstat-dist {version} with the seed {snapshot.attributes['seed']}"
    if version == __version__:
        return f"The computation used {software}."
    return f"The computation was begun in {software}, and summarised in version {__version__}."


def counted(count: int, noun: str, plural: str | None = None) -> str:
    """
    >>> counted(1, "chain"), counted(4000, "draw"), counted(2, "stratum", "strata")
    ('1 chain', '4,000 draws', '2 strata')
    """
    return f"{count:,} {noun if count == 1 else plural or f'{noun}s'}"


def joined(phrases: Sequence[str], most: int = _NAMED) -> str:
    """
    >>> joined(["a", "b", "c"]), joined(["a", "b", "c", "d"], most=2)
    ('a, b and c', 'a, b and 2 more')
    """
    if len(phrases) > most + 1:
        phrases = [*phrases[:most], f"{len(phrases) - most:,} more"]
    return " and ".join(filter(None, [", ".join(phrases[:-1]), *phrases[-1:]]))


def quoted(name: object) -> str:
    """A label from the user's data."""
    text = str(name)
    return f"“{text if len(text) <= _LONGEST_NAME else f'{text[: _LONGEST_NAME - 1]}…'}”"


def percent(level: float) -> str:
    return f"{100 * level:.10g}%"


def described(words: Mapping[str, str]) -> str:
    """Names that have the same words are listed together, and at most a few such lists are given.

    >>> described({"a": "Normal(0, 1)", "s": "Flat", "b": "Normal(0, 1)"})
    'Normal(0, 1) for a and b; Flat for s'
    """
    alike: dict[str, list[str]] = {}
    for name, text in words.items():
        alike.setdefault(text, []).append(name)
    phrases = [f"{text} for {joined(names, 3)}" for text, names in alike.items()]
    if len(phrases) > _PRIORS + 1:
        rest = sum(map(len, list(alike.values())[_PRIORS:]))
        phrases[_PRIORS:] = [f"others for {rest:,} more parameters"]
    return "; ".join(phrases)


def model_sentences(
    snapshot: Snapshot, with_priors: bool = True, without: Collection[str] = ()
) -> Iterator[str]:
    """The model's language, its priors and its fixed parameters, `without` some that are named."""
    model = snapshot.attributes.get("model", {})
    priors, fixed = (
        {name: text for name, text in (model.get(key) or {}).items() if name not in without}
        for key in ("priors", "fixed")
    )
    if language := model.get("language"):
        yield f"The model was written in {language}."
    if with_priors and priors:
        yield f"The {'prior was' if len(priors) == 1 else 'priors were'} {described(priors)}."
    if with_priors and model.get("constrained"):
        yield "A constraint truncated the joint prior."
    if angles := with_priors and list(model.get("circular", ())):
        yield f"The means and intervals of {joined(angles)} are circular."
    if fixed:
        yield f"The fixed {'value was' if len(fixed) == 1 else 'values were'} {described(fixed)}."


def posterior_intervals(level: float, evidence: bool = False) -> str:
    """With `evidence`, the summary also has the row `log_evidence`."""
    return (
        f"Estimates are posterior means, with equal-tailed {percent(level)} credible intervals"
        + "; the interval of the log evidence shows its Monte Carlo error" * evidence
        + "."
    )


def coverage_intervals(level: float) -> str:
    """Of a check of calibration."""
    return (
        f"Each estimate is the share of central {percent(level)} posterior intervals that held the "
        f"true value, with a {percent(level)} Clopper–Pearson interval, and each p-value tests "
        "that the true values' ranks are uniform."
    )


def stopping_rule(snapshot: Snapshot, counter: str, of: str) -> str:
    """Of a run that was given `mcse`, with the cap `counter`. `of` names what has that error."""
    if (mcse := snapshot.settings["mcse"]) is None:
        return ""
    return (
        f"Sampling was set to stop once the Monte Carlo error of {of} was at most {mcse:g}, or "
        f"at {snapshot.settings[counter]:,}."
    )


def observed_size(snapshot: Snapshot) -> str:
    group = "unsummarised_data" if snapshot.names("unsummarised_data") else "observed_data"
    shapes = (snapshot.specs[f"{group}/{name}"].shape for name in snapshot.names(group))
    values = sum(map(math.prod, shapes))
    return f"The observed data had {counted(values, 'value')}." * bool(values)


def series_sentence(snapshot: Snapshot) -> str:
    """The size of an observed time series, and its gaps."""
    if not (times := snapshot.length("observed_data/time")):
        return ""
    shape = snapshot.specs["observed_data/y"].shape
    missing = sum(int(np.isnan(part).sum()) for part in snapshot.scan("observed_data/y"))
    variables = counted(shape[1] if len(shape) > 1 else 1, "variable")
    gaps = f", with {counted(missing, 'missing value')}" * bool(missing)
    return f"The data were a series of {variables} at {counted(times, 'time')}{gaps}."
