"""What a fitted estimator chose for itself: a search's best parameters, or a tuned penalty."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from compstat_dist.arguments import is_number
from compstat_dist.methods.validation.parts import is_frozen, is_pipeline
from compstat_dist.models.labels import label_of

# Attributes in which LassoCV, RFECV and their like leave their choice.
_TUNED = ("alpha_", "l1_ratio_", "C_", "n_nonzero_coefs_", "n_features_", "best_threshold_")
_FITTED = ("estimator_", "regressor_", "final_estimator_")  # attributes that hold a fitted part


def tuned_values(fitted: Any) -> dict[str, np.ndarray]:
    """Columns with a row for each choice: its `parameter`, and its value as `number` and `text`.

    `number` is NaN where the value is none. One parameter may be a number in one fold, text in the
    next and absent from a third, so it cannot have a column and a type of its own.
    """
    chosen = dict(_choices(fitted, ""))
    numbers = [value if is_number(value) else np.nan for value in chosen.values()]
    return {
        "parameter": np.array(list(chosen), str),
        "number": np.array(numbers, float),
        "text": np.array(list(map(_as_text, chosen.values())), str),
    }


def _choices(fitted: Any, prefix: str) -> Iterator[tuple[str, Any]]:
    if is_frozen(fitted):
        return
    attributes = getattr(fitted, "__dict__", {})
    if isinstance(best := getattr(fitted, "best_params_", None), Mapping):
        yield from ((f"{prefix}{name}", best[name]) for name in sorted(best, key=str))
    elif "cv" in attributes or type(fitted).__name__.endswith(("CV", "IC")):
        for name in filter(attributes.__contains__, _TUNED):
            values = np.squeeze(np.asarray(attributes[name], object))
            for index in np.ndindex(values.shape):
                if values[index] is not None:
                    yield label_of(prefix + name.rstrip("_"), index), values[index]
    for path, part in _fitted_parts(fitted, attributes):
        if part is not fitted:
            yield from _choices(part, prefix + path)


def _fitted_parts(fitted: Any, attributes: Mapping[str, Any]) -> list[tuple[str, Any]]:
    """Each part, after the prefix that its parameters have in `set_params`."""
    if "best_estimator_" in attributes:  # whose parameters the search names without a prefix
        return [("", attributes["best_estimator_"])]
    named = [
        *(fitted.steps if is_pipeline(fitted) else ()),
        *attributes.get("transformer_list", ()),
        *attributes.get("transformers_", ()),
        *attributes.get("named_estimators_", {}).items(),
        *((name.rstrip("_"), attributes[name]) for name in _FITTED if name in attributes),
    ]
    if _is_one_for_each_class(fitted):
        named += [(label_of("estimator", [i]), one) for i, one in enumerate(fitted.estimators_)]
    return [(f"{entry[0]}__", entry[1]) for entry in named if isinstance(entry, tuple | list)]


def _is_one_for_each_class(fitted: Any) -> bool:
    return type(fitted).__name__ in ("OneVsRestClassifier", "OneVsOneClassifier")


def _as_text(value: Any) -> str:
    """The same in every process, so without an object's address."""
    if isinstance(value, str):
        return value
    if callable(value) and hasattr(value, "__name__"):
        return str(value.__name__)
    return " ".join(re.sub(r" at 0x[0-9a-fA-F]+", "", str(value)).split())
