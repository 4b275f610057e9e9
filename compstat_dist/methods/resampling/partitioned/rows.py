"""The checked rows of one partition, and their weighted sums."""

import hashlib
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from compstat_dist.errors import InputError

PASS_LENGTH = 512  # resamples for each reading of the table
GROUPS = 200  # into which the units are dealt, for the jackknife
_FEW_TERMS = 10
# Some rows' places, and a dense or sparse matrix with a row a term and a column for each of those.
Terms = Iterable[tuple[slice, Any]]


class Rows(NamedTuple):
    table: pd.DataFrame  # the columns that the statistic reads
    groups: pd.Series | None  # of `by`
    weights: np.ndarray | None
    codes: np.ndarray  # of each row's unit, from 0 up; they never fall
    units: np.ndarray  # a hash of each unit's label
    unit_kind: str  # of those labels

    def all_weights(self) -> np.ndarray:
        return np.ones(len(self.codes)) if self.weights is None else self.weights

    def sums(self, terms: Terms, key: int | None) -> np.ndarray:
        """`(term, resample)` under that key's Poisson weights; or else `(term, group)`."""
        total: Any = 0
        for rows, own in terms:
            codes = self.codes[rows]
            units, places = self.units[codes[0] : codes[-1] + 1], np.arange(len(codes) + 1)
            weights = np.ones(len(codes)) if self.weights is None else self.weights[rows]
            if key is None:
                groups = (units % GROUPS).astype(int)[codes - codes[0]]
                found = own @ sparse.csr_array((weights, groups, places), (len(codes), GROUPS))
                total = total + (found.toarray() if sparse.issparse(found) else found)
            else:
                by_unit = own @ sparse.csr_array((weights, codes - codes[0], places))
                total = total + _resampled(by_unit, units, key)
        return np.asarray(total)


def _resampled(terms: Any, units: np.ndarray, key: int) -> np.ndarray:
    from compstat_dist.methods.resampling.partitioned.poisson import add_weighted, fill

    terms = terms.tocsc() if sparse.issparse(terms) else np.ascontiguousarray(terms)
    total = np.zeros((terms.shape[0], PASS_LENGTH))
    if len(total) <= _FEW_TERMS and not sparse.issparse(terms):
        add_weighted(terms, units, key, total)
        return total
    step = int(np.clip(4 * len(total), 128, 4096))  # so that the weights stay in the cache
    weights = np.empty((step, PASS_LENGTH))
    for start in range(0, len(units), step):
        own = units[start : start + step]
        fill(own, key, weights)
        total += terms[:, start : start + step] @ weights[: len(own)]
    return total


def rows_of(table: pd.DataFrame, labels: pd.DataFrame, partition: int) -> Rows:
    """`labels` has the columns `by`, `clusters` and `weights` where they apply."""
    from compstat_dist.methods.resampling.partitioned.poisson import mixed

    codes, kind = np.arange(len(table)), "numbers"
    words = (codes + (partition << 32)).view(np.uint64)
    if "clusters" in labels:
        codes, found = pd.factorize(labels["clusters"])
        order = np.sort(codes.astype(np.int64) << 32 | np.arange(len(codes))) & (2**32 - 1)
        table, labels, codes, names = (
            table.take(order),
            labels.take(order),
            codes[order],
            np.asarray(found),
        )
        if names.dtype == object and pd.api.types.infer_dtype(names) in ("decimal", "integer"):
            whole = all(one == int(one) and abs(one) < 2**63 for one in names)
            names = names.astype(np.int64) if whole else names
        words, kind = _words(names), {"O": "text", "M": "times"}.get(names.dtype.kind, kind)
    weights = labels["weights"].to_numpy() if "weights" in labels else None
    return Rows(table, labels.get("by"), weights, codes, mixed(words + np.uint64(1)), kind)


def _words(values: np.ndarray) -> np.ndarray:
    """A whole number is the same label in any type, since one file's may be another's floats."""
    if values.dtype.kind == "f":
        whole = (values == np.floor(values)) & (abs(values) < 2**63)
        others = pd.util.hash_array(values.astype(float))
        return np.where(whole, np.where(whole, values, 0).astype(np.int64).view(np.uint64), others)
    if values.dtype.kind in "biu":
        return values.astype(np.int64).view(np.uint64)
    if values.dtype.kind == "M":
        return values.astype("M8[ns]").view(np.uint64)
    return pd.util.hash_array(values.astype(object), categorize=False)


def digest_of(frame: pd.DataFrame) -> str:
    try:
        hashes = pd.util.hash_pandas_object(frame, index=False).to_numpy()
    except TypeError:
        raise InputError("a column holds lists or records. Leave it out.") from None
    return hashlib.sha256(np.ascontiguousarray(hashes).data).hexdigest()[:24]
