"""A triangulation of the plane around some points, and linear finite elements on it.

Its nodes come from triangular lattices, each twice as coarse as the last and contained in it. The
finest lies around the points, a middling one fills their bounding box, and ever coarser ones reach
about a diameter beyond that, so that the boundary is too far away to matter.
"""

import math
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.spatial import Delaunay, KDTree

MOST_NODES = 200_000  # in the finest lattice
_BASIS = np.array([[1, 0], [0.5, math.sqrt(3) / 2]])
_RINGS = 2  # of nodes of each lattice, round the node that is nearest to a point
_BOX_EDGES = 40  # along the bounding box's diagonal, if the finest lattice is as fine as that
_SHORTEST = 1e-4  # of that diagonal: the least default edge
_FLAT = 1e-6  # twice a triangle's area over its longest side squared


def diameter(points: np.ndarray) -> float:
    """The diagonal of their bounding box."""
    return float(np.linalg.norm(np.ptp(points, axis=0)))


def _distinct(cells: np.ndarray) -> np.ndarray:
    """The different rows of a table of pairs of whole numbers."""
    found = np.unique(cells[:, 0] + 1j * cells[:, 1])
    return np.column_stack([found.real, found.imag])


def _cells_around(points: np.ndarray, edge: float) -> np.ndarray:
    """Nodes near the points, by their whole-numbered coordinates on the lattice with that edge."""
    cells = _distinct(np.rint(points @ np.linalg.inv(_BASIS) / edge))
    moves = np.array([(0, 0), (1, 0), (0, 1), (-1, 1), (-1, 0), (0, -1), (1, -1)])
    for _ in range(_RINGS):
        cells = _distinct((cells[:, None] + moves).reshape(-1, 2))
    return cells


def fine_nodes(points: np.ndarray, edge: float) -> int:
    """How many nodes the finest lattice would have."""
    return len(_cells_around(points - points.min(axis=0), edge))


def default_edge(points: np.ndarray) -> float:
    """That which gives n places about 40√n fine nodes, and at least 900.

    It is no shorter than a quarter of the usual distance between neighbouring places.
    """
    places = np.unique(points, axis=0)
    wanted, span = max(900, 40 * math.sqrt(len(places))), diameter(places)
    least = max(np.median(KDTree(places).query(places, [2])[0]) / 4, _SHORTEST * span)
    edge = span / 30
    while (count := fine_nodes(places, edge)) < 0.95 * wanted and edge > least:
        edge = max(least, edge * min(0.95, math.sqrt(count / wanted)))
    return float(edge)


def nodes_around(points: np.ndarray, edge: float) -> np.ndarray:
    """Those of a mesh whose triangles have sides of that length where the points are."""
    origin, span = points.min(axis=0), diameter(points)
    points, sides = points - origin, np.ptp(points, axis=0)
    ticks = [np.linspace(0, side, 2 + int(2 * _BOX_EDGES * side / span)) for side in sides]
    box = np.stack(np.meshgrid(*ticks), axis=-1).reshape(-1, 2)
    cells, factor = [_cells_around(points, edge)], 1
    while edge * factor * _RINGS < span:
        if 2 * edge * factor > span / _BOX_EDGES:
            cells.append(factor * _cells_around(box, edge * factor))
        factor *= 2
        cells.append(factor * _cells_around(points, edge * factor))
    cells.append(factor * _cells_around(box, edge * factor))
    return origin + edge * _distinct(np.concatenate(cells)) @ _BASIS


class Mesh:
    """The Delaunay triangulation of `nodes`."""

    def __init__(self, nodes: np.ndarray) -> None:
        self.nodes, self._centre, self._span = nodes, nodes.mean(axis=0), diameter(nodes)
        self._delaunay = Delaunay((nodes - self._centre) / self._span)

    @cached_property
    def _sides(self) -> np.ndarray:
        """`(triangle, corner, 2)`: the side that faces each corner."""
        corners = self.nodes[self._delaunay.simplices]
        return np.roll(corners, -1, axis=1) - np.roll(corners, 1, axis=1)

    @cached_property
    def _areas(self) -> np.ndarray:
        """0 for the slivers that rounding makes of three nodes in a line."""
        areas = abs(np.linalg.det(self._sides[:, :2])) / 2
        return areas * (2 * areas > _FLAT * np.square(self._sides).sum(axis=2).max(axis=1))

    @property
    def triangles(self) -> np.ndarray:
        return self._delaunay.simplices[self._areas > 0].astype(np.int64)

    def finite_elements(self) -> tuple[np.ndarray, sparse.csr_array]:
        """The lumped mass of each node, and the stiffness matrix."""
        kept, corners, n = self._areas > 0, self.triangles, len(self.nodes)
        sides, areas = self._sides[kept], self._areas[kept]
        local = sides @ sides.mT / (4 * areas[:, None, None])
        places = np.repeat(corners, 3, axis=1).ravel(), np.tile(corners, 3).ravel()
        masses = np.bincount(corners.ravel(), np.repeat(areas / 3, 3), n)
        return masses, sparse.csr_array((local.ravel(), places), (n, n))

    def locate(self, points: np.ndarray) -> tuple[sparse.csr_array, np.ndarray]:
        """The matrix that interpolates the nodes at `points`; and the mesh's edge at each.

        Outside the mesh that edge is infinite, and the row is zero.
        """
        scaled = (points - self._centre) / self._span
        order = np.lexsort((scaled[:, 0], np.rint(100 * scaled[:, 1])))  # it walks from the last
        found = np.empty(len(points), np.int64)
        found[order] = self._delaunay.find_simplex(scaled[order])
        affine = self._delaunay.transform[found]
        first = np.matvec(affine[:, :2], scaled - affine[:, 2])
        weights = np.where(found[:, None] < 0, 0, np.column_stack([first, 1 - first.sum(axis=1)]))
        columns, starts = self._delaunay.simplices[found].ravel(), 3 * np.arange(len(points) + 1)
        matrix = sparse.csr_array(
            (weights.ravel(), columns, starts), (len(points), len(self.nodes))
        )
        edges = np.sqrt(self._areas[found] * 4 / math.sqrt(3))  # of an equilateral triangle
        return matrix.sorted_indices(), np.where(found < 0, np.inf, edges)
