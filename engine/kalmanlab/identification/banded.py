"""The state recursion of a small system, as one call to LAPACK."""

import numpy as np
from scipy.linalg import lapack

from kalmanlab.checks import Array, Rows

# Added to states of about unit size. A response that decays to nothing would pass through denormal
# numbers, which are slow.
_TRICKLE = 1e-100


def recursion(
    F: Array, drives: Array, starts: Array, firsts: Rows, *, trickle: float = _TRICKLE
) -> Array:
    """x[t+1] = F x[t] + drive[t] for each of (count, rows, n) drives, begun afresh at `firsts`.

    That is a banded triangular system, which LAPACK solves with no compiling. F may vary in time.
    """
    count, rows, n = drives.shape
    band = np.zeros((rows, n, 2 * n))
    for j in range(n):
        band[:, j, n - j : 2 * n - j] = -F[..., j]
    band[firsts - 1] = 0
    known = np.empty_like(drives)
    np.add(drives[:, :-1], trickle, out=known[:, 1:])
    known[:, firsts] = starts
    states = lapack.dtbtrs(
        band.reshape(-1, 2 * n).T, known.reshape(count, -1).T, uplo="L", diag="U", overwrite_b=True
    )[0]
    return states.T.reshape(drives.shape)
