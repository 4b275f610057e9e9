"""The data and the statistic of a resampling run, in words."""

from collections.abc import Iterator

from compstat_dist.methods.resampling.descriptions import STATISTICS
from compstat_dist.results.wording import counted, joined, quoted
from compstat_dist.store.reader import Snapshot

_OF_TWO_COLUMNS = ("corr", "spearman", "ratio_of_means")
_PLURALS = {"clusters": ("cluster", "clusters"), "strata": ("stratum", "strata")}


def is_formula(snapshot: Snapshot) -> bool:
    return "~" in snapshot.settings["statistic"]


def sample_count(snapshot: Snapshot) -> int:
    """An older store lists the sizes of up to 20 samples, and does not count more."""
    return snapshot.result.get("sample_count") or len(snapshot.result.get("sizes", ()))


def units(snapshot: Snapshot, label: str, count: int | None = None) -> str:
    """The clusters or the strata, with their number and their column if those are known."""
    count = count or snapshot.result.get("levels", {}).get(label)
    text = counted(count, *_PLURALS[label]) if count else label
    return text + column_of(snapshot, label, "defined by")


def column_of(snapshot: Snapshot, label: str, link: str) -> str:
    given = snapshot.settings[label]
    return "" if given == "an array" or not isinstance(given, str) else f" {link} {quoted(given)}"


def data_sentences(snapshot: Snapshot) -> Iterator[str]:
    facts = snapshot.result
    if snapshot.settings.get("kind") == "association" and sample_count(snapshot) > 1:
        yield _joint_observations(snapshot)
    elif rows := facts.get("rows") or sum(facts.get("sizes", ())):
        yield (
            f"The data were {counted(rows, 'observation')}{_measured(snapshot)}"
            + f"{_split(snapshot)}."
        )
    if dropped := facts["dropped"]:
        yield f"That is after leaving out {counted(dropped, 'row')} for missing values."


def _joint_observations(snapshot: Snapshot) -> str:
    """The samples of an association are variables of the same units."""
    facts = snapshot.result
    names = f" of {joined(list(map(quoted, facts['names'])))}" if "names" in facts else ""
    sizes = facts.get("sizes")
    return f"The data were {counted(sizes[0], 'joint observation')}{names}." if sizes else ""


def _measured(snapshot: Snapshot) -> str:
    settings = snapshot.settings
    given = settings.get("value") or settings["columns"]
    if given is None or (sample_count(snapshot) > 1 and "names" in snapshot.result):
        return ""
    if isinstance(given, list):
        return f" of {joined(list(map(quoted, given)))}"
    many = given == f"{snapshot.length('original/output'):,} columns"  # too many to be listed
    return f" of {given if many else quoted(given)}"


def _split(snapshot: Snapshot) -> str:
    facts, count = snapshot.result, sample_count(snapshot)
    sizes, groups = facts.get("sizes", []), facts.get("groups", [])
    names = groups or (facts.get("names", []) if count > 1 else [])
    if groups or "by" in facts.get("levels", ()):
        text = f", in {len(groups) or facts['levels']['by']:,} groups by "
        text += quoted(snapshot.settings["by"])
    elif count > 1:
        text = f", in {count:,} samples"
    else:
        return ""
    if names and len(names) == len(sizes):
        each = [f"{quoted(name)} (n = {n:,})" for name, n in zip(names, sizes, strict=True)]
        return f"{text}: {joined(each)}"
    if names:
        return f"{text}: {joined(list(map(quoted, names)))}"
    return text + f" of {joined([f'{size:,}' for size in sizes])}" * (len(sizes) > 1)


def sides(snapshot: Snapshot) -> dict[str, str]:
    """What the `first` and the `second` of a statistic are called."""
    facts, settings = snapshot.result, snapshot.settings
    of_columns = settings["statistic"] in _OF_TWO_COLUMNS
    names = facts.get("names") if of_columns else facts.get("groups") or facts.get("names")
    if names is None and of_columns and sample_count(snapshot) == 1:
        names = settings["columns"] or settings.get("value")
    if names is None and of_columns and settings.get("by") is not None:  # an association
        return {"first": "each variable", "second": quoted(settings["by"])}
    if isinstance(names, list) and len(names) == 2:
        return {"first": quoted(names[0]), "second": quoted(names[1])}
    noun = "variable" if of_columns else "sample"
    return {"first": f"the first {noun}", "second": f"the second {noun}"}


def statistic_phrase(snapshot: Snapshot) -> str:
    """Of any statistic but a formula."""
    settings = snapshot.settings
    if (name := settings["statistic"]) not in STATISTICS:
        return "a function supplied by the analyst"
    text = STATISTICS[name].format(**sides(snapshot))
    if levels := settings.get("q"):
        text += f" at {joined([f'{level:g}' for level in levels])}"
    if name == "ratio_difference" and isinstance(pair := settings.get("value"), list):
        text += f", each of {quoted(pair[0])} over {quoted(pair[-1])}"
    return text + ", with ties as half" * (name == "auc")


def statistic_sentence(snapshot: Snapshot, phrase: str, noun: str = "outputs") -> str:
    outputs = snapshot.length("original/output")
    return f"The statistic was {phrase}{f', with {outputs:,} {noun}' * (outputs > 1)}."
