"""The priors of effects, each as a sparse root B of its precision BᵀB."""

import math

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from compstat_dist.methods.inla.gaussian import Gaussian, SparsityPattern

_STIFF = 1e5  # the largest ratio of a node's variance to its variance given the others
_NO_PINS = np.zeros(0, np.int64)


class Field:
    """The precision is `root`ᵀ`root` / sd², and it is proper where the `constraints` hold.

    `pins` has a node for each rank that it lacks. The first nodes belong to the effect's levels,
    and count where `active`. `typical` is the geometric mean of the nodes' sds when sd is 1.
    """

    derived: tuple[int, ...] = ()  # the places of the hyperparameters that `reported` changes

    def __init__(
        self,
        root: sparse.csr_array,
        constraints: sparse.csr_array | None = None,
        pins: np.ndarray = _NO_PINS,
    ) -> None:
        self.root, self.pins, n = root, pins, root.shape[1]
        self.constraints = sparse.csr_array((0, n)) if constraints is None else constraints
        self.rank, self.active = n - self.constraints.shape[0], np.ones(n, bool)
        self.log_det, self.variances = self._measure()
        free = self.variances > 1e-12 * self.variances.max()
        self.typical = math.exp(np.log(self.variances[free]).mean() / 2)
        self.stiff = bool((self.variances * (root**2).sum(axis=0)).max() > _STIFF)

    def _measure(self) -> tuple[float, np.ndarray]:
        """The log determinant of the precision, and the nodes' variances, when sd is 1."""
        root, pins, nothing = self.root, self.pins, self.root[:0]
        grips = np.zeros(0)
        if len(pins):  # how far the field strays when it is held fast tells how hard to hold it
            held = sparse.eye_array(root.shape[1], format="csr")[pins] * abs(root.data).max()
            rows = sparse.vstack([root, held], format="csr")
            fast = Gaussian(SparsityPattern(rows, nothing, _NO_PINS, True), rows.data, grips)
            grips = np.full(len(pins), fast.covariances(nothing)[0].mean() ** -0.5)
        prior = Gaussian(SparsityPattern(root, self.constraints, pins, True), root.data, grips)
        return prior.log_det, prior.covariances(nothing)[0]

    def at(self, sd: float, *shape: float) -> tuple[np.ndarray, float]:
        """The root's entries, and the log determinant of the precision."""
        return self.root.data / sd, self.log_det - 2 * self.rank * np.log(sd)

    def reported(self, values: np.ndarray) -> np.ndarray:
        """The hyperparameters as the user sees them, for each row of arguments of `at`."""
        return values


def _bands(weights: np.ndarray, n: int) -> sparse.csr_array:
    """Row i has `weights[i]` from column i on, wrapping round."""
    count, width = weights.shape
    columns = (np.arange(count)[:, None] + np.arange(width)) % n
    starts = np.arange(count + 1) * width
    return sparse.csr_array((weights.ravel(), columns.ravel(), starts), (count, n))


def independent(n: int) -> Field:
    return Field(sparse.eye_array(n, format="csr"))


class ProperField(Field):
    """One without constraints, whose `at` gives all the entries of the pattern `root`."""

    def __init__(self, root: sparse.csr_array) -> None:
        self.root, self.pins, self.constraints = root, _NO_PINS, root[:0]
        self.active, self.typical, self.stiff = np.ones(root.shape[1], bool), 1.0, False


def walk(positions: np.ndarray, order: int, cyclic: bool) -> Field:
    """A random walk that sums to zero; an open one of second order also has no linear trend.

    Uneven gaps are weighted as by Lindgren and Rue (2008). A cycle closes with the smallest gap.
    """
    n, gaps = len(positions), np.diff(positions)
    if cyclic:
        gaps = np.concatenate([gaps, [gaps.min()], gaps[: order - 1]])
    if order == 1:
        weights = np.array([-1, 1]) / np.sqrt(gaps)[:, None]
    else:
        left, right = 1 / gaps[:-1], 1 / gaps[1:]
        weights = np.column_stack([left, -left - right, right])
        weights /= np.sqrt((gaps[:-1] + gaps[1:]) / 2)[:, None]
    constraints, pins = [np.ones(n)], [0]
    if order == 2 and not cyclic:
        constraints.append((positions - positions.mean()) / positions.std())
        pins.append(n - 1)
    return Field(_bands(weights, n), sparse.csr_array(np.array(constraints)), np.array(pins))


class Trending(Field):
    """An open second-order `walk`, whose rise from end to end is normal with the sd `rise`."""

    def __init__(self, level: Field, rise: float) -> None:
        vars(self).update(vars(level))
        n, line = level.root.shape[1], level.constraints[[1]].toarray()[0]
        ends = sparse.csr_array(([-1 / rise, 1 / rise], [0, n - 1], [0, 2]), (1, n))
        self.root = sparse.vstack([level.root, ends], format="csr")
        self.constraints, self.pins = level.constraints[[0]], level.pins[:1]
        self.log_det += 2 * math.log((line[-1] - line[0]) / np.linalg.norm(line) / rise)

    def at(self, sd: float, *shape: float) -> tuple[np.ndarray, float]:
        entries, log_det = super().at(sd)
        entries[-2:] = self.root.data[-2:]
        return entries, log_det


class Autoregression(ProperField):
    """Stationary, with the marginal sd `sd`, seen at times that are whole `gaps` apart."""

    def __init__(self, gaps: np.ndarray) -> None:
        n = len(gaps) + 1
        first = sparse.eye_array(1, n, format="csr")
        super().__init__(sparse.vstack([first, _bands(np.ones((n - 1, 2)), n)], format="csr"))
        self.gaps = gaps

    def at(self, sd: float, *shape: float) -> tuple[np.ndarray, float]:
        kept = shape[0] ** self.gaps
        own = 1 / (sd * np.sqrt((1 - kept) * (1 + kept)))
        entries = np.concatenate([[1 / sd], np.column_stack([-kept * own, own]).ravel()])
        return entries, 2 * (np.log(own).sum() - np.log(sd))


def besag(adjacency: sparse.csr_array) -> Field:
    """Each connected component sums to zero. An island's node is independent, and not active."""
    n, edges = adjacency.shape[0], sparse.triu(adjacency, 1, format="coo")
    nodes = sparse.eye_array(n, format="csr")
    contrasts = sparse.diags_array(np.sqrt(edges.data)) @ (nodes[edges.row] - nodes[edges.col])
    linked = np.diff(adjacency.indptr) > 0
    members = np.flatnonzero(linked)
    components = connected_components(adjacency, directed=False)[1][members]
    _, firsts, numbers = np.unique(components, return_index=True, return_inverse=True)
    sums = sparse.csr_array((np.ones(len(members)), (numbers, members)), (len(firsts), n))
    root = sparse.vstack([contrasts, nodes[np.flatnonzero(~linked)]], format="csr")
    field = Field(root, sums, members[firsts])
    field.active = linked
    return field


class Convolution(Field):
    """BYM2 (Riebler, Sørbye, Simpson and Rue, 2016): the effect, and then its spatial part.

    That part has a typical variance of 1 in each component, and on each island (Freni-Sterrantino,
    Ventrucci and Rue, 2018).
    """

    def __init__(self, spatial: Field) -> None:
        root, sums, n = spatial.root, spatial.constraints, spatial.root.shape[1]
        sizes = sums.sum(axis=1)
        log_variances = sums @ np.log(spatial.variances) / sizes
        entries = root.data * np.exp(sums.T @ log_variances / 2)[root.indices]
        scaled = sparse.csr_array((entries, root.indices + n, root.indptr), (root.shape[0], 2 * n))
        pairs = sparse.hstack([sparse.eye_array(n)] * 2, format="csr")
        self.root = sparse.vstack([pairs, scaled], format="csr")
        self.constraints = sparse.hstack([sparse.csr_array(sums.shape), sums], format="csr")
        self.pins, self.active = spatial.pins + n, np.ones(n, bool)
        self.log_det = spatial.log_det + (sizes - 1) @ log_variances
        self.typical, self.stiff = 1.0, spatial.stiff

    def at(self, sd: float, *shape: float) -> tuple[np.ndarray, float]:
        (phi,), n = shape, len(self.active)
        entries = self.root.data.copy()
        entries[: 2 * n] = np.tile(np.array([1 / sd, -np.sqrt(phi)]) / np.sqrt(1 - phi), n)
        return entries, self.log_det - n * (2 * np.log(sd) + np.log1p(-phi))
