"""The trees of `tables.trees`, compiled for features that are already `binned`.

A search makes dozens of small fits. scikit-learn would bin again for each and grow every node from
Python, which takes over four times as long.

Node 1 is the root, and node k has the children 2k and 2k + 1. A tally is one integer, so that one
addition serves both its parts: a sum of errors in fixed point, and below it a count of rows.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kalmanlab.checks import Array, Mask
from kalmanlab.compiling import compiled, entry_point, inlined
from kalmanlab.tables.trees import BINS, DEPTH, LEAF_PENALTY, LEARNING_RATE, SMALLEST_LEAF

Bins = NDArray[np.uint8]
Tallies = NDArray[np.int64]

_COUNT_BITS, _SUM_BITS = 20, 42  # room for a million rows, and the sign


class _Tree(NamedTuple):
    """Room for one tree. Its settings are passed, as numba's cache would not see them change."""

    nodes: Bins  # where each row has come to
    tallies: Tallies  # (nodes, features, bins)
    splits: NDArray[np.uint32]  # (nodes, 2): a feature, and the last of its bins that goes left
    smaller: Mask  # of two siblings, the one whose rows are counted. The other has the rest
    smallest_leaf: int
    penalty: float


def binned(features: Array) -> Bins:
    """Each value's quantile, from 0 to `BINS` - 1. Binning once serves every fold."""
    columns, bins = features.T.copy(), np.zeros(features.T.shape, np.uint8)
    edges = np.sort(columns).take(np.arange(1, BINS) * len(features) // BINS - 1, axis=1)
    _count_edges_below(bins, columns, edges)
    return bins.T


def boosted_trees(known: Bins, target: Array, unknown: Bins, *, rounds: int) -> Array:
    """The guesses for the rows of `unknown`, of `rounds` trees fitted to (known, target)."""
    bins = np.ascontiguousarray(np.vstack([known, unknown]))
    guess, fitted, leaves = np.full(len(bins), target.mean()), len(known), 2**DEPTH
    for _ in range(rounds):
        errors = target - guess[:fitted]
        tree = _Tree(
            nodes=np.ones(len(bins), np.uint8),
            tallies=np.zeros((leaves, bins.shape[1], BINS), np.int64),
            splits=np.zeros((leaves, 2), np.uint32),
            smaller=np.ones(2 * leaves, bool),
            smallest_leaf=SMALLEST_LEAF,
            penalty=LEAF_PENALTY,
        )
        unit = (np.abs(errors).sum() or 1) / 2**_SUM_BITS
        of_rows = (errors / unit).astype(np.int64) << _COUNT_BITS | 1
        for depth in range(DEPTH):
            _grow(tree, bins, of_rows, 2**depth)
        sums, sizes = (np.bincount(tree.nodes[:fitted], of, 2 * leaves) for of in (errors, None))
        guess += (LEARNING_RATE * sums / (sizes + LEAF_PENALTY))[tree.nodes]
    return guess[fitted:]


@entry_point
def _count_edges_below(counts: Bins, columns: Array, edges: Array) -> None:
    for feature in range(len(columns)):
        own, values = counts[feature], columns[feature]
        for edge in edges[feature]:
            for row in range(len(values)):
                own[row] += values[row] > edge


@entry_point
def _grow(tree: _Tree, bins: Bins, of_rows: Tallies, first: int) -> None:
    """Split the level that starts at node `first`, and move each row down to the next."""
    nodes, tallies, splits, smaller = tree.nodes, tree.tallies, tree.splits, tree.smaller
    for row in range(len(of_rows)):
        if smaller[nodes[row]]:
            own, codes, tally = tallies[nodes[row]], bins[row], of_rows[row]
            for feature in range(len(codes)):
                own[feature, codes[feature]] += tally
    for node in range(first, 2 * first):
        if not smaller[node]:
            own, parent, sibling = tallies[node], tallies[node // 2], tallies[node ^ 1]
            for feature in range(own.shape[0]):
                for code in range(own.shape[1]):
                    own[feature, code] = parent[feature, code] - sibling[feature, code]
        splits[node, 0], splits[node, 1], left_is_smaller = _best_split(tree, tallies[node])
        smaller[2 * node], smaller[2 * node + 1] = left_is_smaller, not left_is_smaller
    for row in range(len(nodes)):
        node = nodes[row]
        nodes[row] = 2 * node + (bins[row, splits[node, 0]] > splits[node, 1])


@compiled
def _best_split(tree: _Tree, tallies: Tallies) -> tuple[int, int, bool]:
    """The split, and whether its left side is the smaller. If none helps, every row goes left."""
    total = tallies[0].sum()
    best, split = _gain(tree, total), (0, tallies.shape[1], False)
    if _count(total) < 2 * tree.smallest_leaf:
        return split
    for feature in range(tallies.shape[0]):
        left = 0
        for code in range(tallies.shape[1]):
            left += tallies[feature, code]
            right = total - left
            if _count(right) < tree.smallest_leaf:
                break
            if _count(left) >= tree.smallest_leaf:
                gain = _gain(tree, left) + _gain(tree, right)
                if gain > best:
                    best, split = gain, (feature, code, _count(left) < _count(right))
    return split


@inlined
def _gain(tree: _Tree, tally: int) -> float:
    """By how much a leaf with this tally lowers the penalised squared error."""
    return float(tally >> _COUNT_BITS) ** 2 / (_count(tally) + tree.penalty)


@inlined
def _count(tally: int) -> int:
    return tally & (2**_COUNT_BITS - 1)
