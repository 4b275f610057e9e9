"""The terms of a log-likelihood, of any shapes and names, as one row."""

from collections import defaultdict
from typing import Any

import numpy as np

from compstat_dist.errors import InputError
from compstat_dist.inference.returned_values import named_terms, parts_of
from compstat_dist.models.axes import UNNAMED_DATA, axes_in
from compstat_dist.models.imported.program import Shapes
from compstat_dist.models.labels import LabelOrder, require_name
from compstat_dist.models.model import STORE_NAMES, Model
from compstat_dist.models.remarks import Remarks


class Terms:
    """Reads the results of one task's calls. `shapes` are those of terms that are to be stored."""

    def __init__(self, model: Model, remarks: Remarks, shapes: Shapes | None = None) -> None:
        self._labelling, self._remarks, self._shapes = model._labelling, remarks, shapes
        self._orders: dict[str, LabelOrder] = defaultdict(
            lambda: LabelOrder("pointwise: the labels of log_likelihood's terms")
        )

    def flat(self, result: Any, count: int | None = None) -> np.ndarray:
        """With a leading axis if the result is of a batch of `count`. A lone sum has no other."""
        parts, batch = named_terms(result, count), () if count is None else (count,)
        if self._shapes is not None:
            parts = self._as_stored(result, parts, len(batch))
        if len(parts) == 1 and (terms := next(iter(parts.values()))).ndim <= 1 + len(batch):
            return terms
        for name, terms in parts.items():
            self._doubt_square(name, terms.shape[len(batch) :])
        return np.concatenate([terms.reshape(*batch, -1) for terms in parts.values()], axis=-1)

    def shapes(self, result: Any, count: int | None = None) -> Shapes:
        """Those of a result, which must be fit for a store. Its labels are noted."""
        leading = count is not None
        found = {name: one.shape[leading:] for name, one in named_terms(result, count).items()}
        for name, part in parts_of(result).items():
            if require_name("log_likelihood", name) in STORE_NAMES:
                raise InputError(f"log_likelihood: the name {name!r} is taken; rename those terms.")
            axes = axes_in(part, leading)
            if len(found[name]) == len(self._labelling.dims.get(name, ())):
                self._labelling.require_fit(name, found[name], axes)
            self._remarks.label(name, axes)
        return found

    def _as_stored(
        self, result: Any, parts: dict[str, np.ndarray], leading: int
    ) -> dict[str, np.ndarray]:
        """In the order of the first call's. A bare -inf stands for any."""
        assert self._shapes is not None
        found = {name: terms.shape[leading:] for name, terms in parts.items()}
        if found == self._shapes:
            for name, part in parts_of(result).items():
                self._orders[name].check(part, leading)
            return {name: parts[name] for name in self._shapes}
        if found == {UNNAMED_DATA: ()} and not (parts[UNNAMED_DATA] > -np.inf).any():
            return parts
        was, now = (
            one.get(UNNAMED_DATA, one) if len(one) == 1 else one for one in (self._shapes, found)
        )
        raise InputError(
            f"pointwise needs terms of shape {was} from every call of log_likelihood, as from the "
            f"first, but one returned shape {now}."
        )

    def _doubt_square(self, name: str, shape: tuple[int, ...]) -> None:
        """A column less a row is a square, in which every observation counts many times."""
        if len(shape) == 2 and shape[0] == shape[1] > 1 and name not in self._labelling.dims:
            self._remarks.warn(
                f"log_likelihood returned terms of shape {shape}, and all were summed. If a column "
                "and a row were broadcast to that square by mistake, the result is wrong. If it is "
                f"meant, name its axes, as in dims={{{name!r}: ('row', 'column')}}."
            )
