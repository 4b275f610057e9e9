"""One name, shape and set of labels for a variable's data, predictions and log-likelihood."""

from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np

from compstat_dist.errors import InputError, suggestion
from compstat_dist.inference.simulation import outputs
from compstat_dist.methods.prediction.evaluation import ResultForms
from compstat_dist.models.axes import BARE, UNNAMED_DATA, Axes, Labelling, axis_of, is_reordered
from compstat_dist.models.calls import Draws
from compstat_dist.models.imported.model import ImportedModel
from compstat_dist.models.labels import aligned, label_keys, require_name
from compstat_dist.models.model import STORE_NAMES, Model


@dataclass(frozen=True)
class Observations:
    """The observed data; and for the parts that have labels, their pandas `indexes`."""

    parts: Draws
    indexes: dict[str, list[Any]]


def checked_observations(observed: Any, model: Model) -> Observations:
    """Those given, or else an imported model's own."""
    if observed is None:
        own = model.program.observed() if isinstance(model, ImportedModel) else {}
        return Observations(own, {})
    is_series = hasattr(observed, "iloc") and observed.ndim == 1
    try:
        _, parts, indexes = outputs.split({outputs.UNNAMED: observed} if is_series else observed)
    except InputError:
        raise InputError(
            f"observed must be a number, an array or a dict of them, not {repr(observed)[:80]}."
        ) from None
    return Observations({require_name("observed", n): one for n, one in parts.items()}, indexes)


class DataNames:
    """What is in no dict takes the one name that the others have, or else `"y"`."""

    def __init__(self, model: Model, forms: ResultForms, observed: Observations) -> None:
        self._model, self._forms, self._observed = model, forms, observed
        imported = isinstance(model, ImportedModel)
        self._replicates = model.program.replicates if imported else {}  # type: ignore[attr-defined]
        self._log_lik = model.program.log_lik if imported else None  # type: ignore[attr-defined]
        simulated = forms.outputs.shapes if forms.outputs else {}
        named = {*simulated, *observed.parts, *self._replicates} - {outputs.UNNAMED}
        named |= forms.terms.keys() - {UNNAMED_DATA}
        self._lone = named.pop() if len(named) == 1 else UNNAMED_DATA
        self._shapes = self.predictions(simulated, forms.derived)

    def _renamed(self, parts: dict[str, Any], unnamed: str = outputs.UNNAMED) -> dict[str, Any]:
        return {self._lone: parts[unnamed]} if list(parts) == [unnamed] else parts

    def predictions(self, simulated: dict[str, Any], derived: dict[str, Any]) -> dict[str, Any]:
        generated = {name: derived[quantity] for name, quantity in self._replicates.items()}
        return self._renamed(simulated) | generated

    def terms(self, terms: Draws, derived: Draws) -> Draws:
        found = {UNNAMED_DATA: derived[self._log_lik]} if self._log_lik else terms
        return self._renamed(found, UNNAMED_DATA)

    def observations(self) -> Draws:
        known = [*self._shapes, *self._renamed(self._forms.terms, UNNAMED_DATA)]
        for name, part in (parts := self._aligned().parts).items():
            if known and name not in known:
                raise InputError(
                    f"observed has {name!r}, but the model's data are {', '.join(known)}. "
                    f"{suggestion(name, known)}"
                )
            if part.shape != self._shapes.get(name, part.shape):
                raise InputError(
                    f"observed: {name!r} has shape {part.shape}, but the simulator gives "
                    f"{self._shapes[name]}."
                )
        return parts

    def _aligned(self) -> Observations:
        """The observed data in the order of the simulator's labels, where both have the same."""
        parts, indexes = (
            dict(self._renamed(one)) for one in (self._observed.parts, self._observed.indexes)
        )
        for name, keys in self._renamed(self._forms.keys).items():
            if name in indexes:
                own, wanted = list(map(label_keys, indexes[name])), list(keys.values())
                parts[name] = aligned(parts[name], own, wanted)
                indexes[name] = [
                    index[aligned(np.arange(len(index)), own[axis : axis + 1], wanted[axis:])]
                    for axis, index in enumerate(indexes[name])
                ]
        return Observations(parts, indexes)

    def labelling(self, model: Labelling) -> Labelling:
        """The `model`'s, and then that of the simulator's results, and then the observed data's."""
        form = self._forms.outputs
        observed = {n: tuple(map(axis_of, own)) for n, own in self._aligned().indexes.items()}
        observed = {name: axes for name, axes in observed.items() if any(a != BARE for a in axes)}
        simulated = self._renamed(outputs.labelled_axes(form) if form and form.labels else {})
        terms = self._renamed({n: model.seen.get(n, ()) for n in self._forms.terms}, UNNAMED_DATA)
        _require_one_order({"log_likelihood": terms, "simulator": simulated, "observed": observed})
        seen = {name: axes for name, axes in terms.items() if axes} | observed | simulated
        labelling = model.renaming_data(self._lone).seeing(seen)
        for name, part in self._renamed(self._observed.parts).items():
            if name not in self._shapes:
                labelling.require_order("observed", name, part.shape, observed.get(name, ()))
        for name, shape in self._shapes.items():
            if name in (*self._model.prior, *self._forms.derived, *STORE_NAMES):
                raise InputError(
                    f"The simulator's output {name!r} has the name of a parameter, a derived "
                    "quantity or an axis. Return a dict with another name for it."
                )
            labelling.require_fit(require_name("simulator", name), shape, seen.get(name, ()))
        return labelling


def _require_one_order(sources: dict[str, dict[str, Axes]]) -> None:
    """A variable has one set of labels in every group, so no source may contradict another."""
    for (first, ours), (second, theirs) in combinations(sources.items(), 2):
        for name in sorted(ours.keys() & theirs.keys()):
            pairs = zip(ours[name], theirs[name], strict=False)
            if any(is_reordered(one.labels, other.labels) for one, other in pairs):
                raise InputError(
                    f"{first} and {second} have the labels of {name!r} in different orders, and "
                    "values go by position. Reindex one like the other."
                )
