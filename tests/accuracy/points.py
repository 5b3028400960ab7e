"""Where ops are evaluated. A sampler maps `(dtype, n)` to one array for each input.

`n` sets the density: a unary op gets about 5n points of each sign.
"""

import numpy as np

_GOLDEN = (5**0.5 - 1) / 2


def _spread(low, high, n, stream=0):
    """n log-spaced points that avoid round numbers. Streams differ in their order."""
    order = np.random.default_rng(stream).permutation(n)
    return np.exp(np.log(low) + (np.log(high) - np.log(low)) * (order + _GOLDEN) / n)


def _approach(edge, dtype, n):
    """`edge`, and points that close in on it from both sides, down to its neighbours."""
    gaps = np.geomspace(np.finfo(dtype).eps, 0.4, n // 4)
    return edge * np.r_[1, 1 - gaps / 2, 1 + gaps]


def line(low=-np.inf, high=np.inf, *, edges=()):
    """All magnitudes of both signs, densely in 0.1…100, near overflow of exp, and at `edges`."""

    def sample(dtype, n):
        info = np.finfo(dtype)
        tiny, huge = float(info.tiny), float(info.max)
        sizes = np.r_[
            _spread(tiny, huge, n),
            _spread(info.eps / 10, 10 / info.eps, n),
            _spread(0.1, 100, 3 * n),
            np.log(huge) + np.array([-9, -0.3, 0.3, 2.5, 9]),
            np.sqrt(np.log(huge) - np.array([1, 9, 19])),
            [tiny, 1.2 / np.sqrt(huge), 1.7 * np.sqrt(huge), huge],
        ]
        x = np.concatenate([sizes, -sizes, [0], *(_approach(e, dtype, n) for e in edges)])
        x = np.unique(x.astype(dtype))
        return (x[(x >= low) & (x <= high)],)

    return sample


def _finish(dtype, *parts):
    return tuple(np.concatenate(column).astype(dtype) for column in zip(*parts, strict=True))


def _deviations(dtype, n):
    """Distances from a mode in standard deviations, out to where a normal tail underflows."""
    return _spread(0.03, np.sqrt(-2 * np.log(np.finfo(dtype).tiny)), n, 9) * (-1) ** np.arange(n)


def gamma_plane(dtype, n):
    """(a, x): ordinary values, tiny ones, and x around a mode as large as 10⁶."""
    a = _spread(1, 1e6, 2 * n)
    return _finish(
        dtype,
        (_spread(0.05, 50, 3 * n), _spread(0.02, 100, 3 * n, 1)),
        (_spread(1e-12, 3, n), _spread(1e-4, 30, n, 1)),
        (_spread(1e-3, 3, n), _spread(1e-30, 1e-3, n, 1)),
        (a, a * np.exp(np.arcsinh(_deviations(dtype, 2 * n) / np.sqrt(a)))),
    )


def beta_cube(dtype, n):
    """(a, b, x): ordinary values, tiny ones, x near either end, and parameters as large as 10⁵."""
    a, b = _spread(0.3, 1e5, 2 * n), _spread(0.3, 1e5, 2 * n, 1)
    logit = np.log(a / b) + np.clip(_deviations(dtype, 2 * n) * np.sqrt(1 / a + 1 / b), -4, 4)
    gaps = _spread(1e-7, 0.5, n, 2)
    ends = np.where(np.arange(n) % 2, gaps, 1 - gaps)
    return _finish(
        dtype,
        (_spread(0.1, 50, 2 * n), _spread(0.1, 50, 2 * n, 1), np.linspace(0.01, 0.99, 2 * n)),
        (_spread(1e-8, 3, n), _spread(1e-8, 3, n, 1), ends),
        (_spread(0.01, 1e3, n), _spread(0.01, 1e3, n, 1), ends),
        (a, b, np.minimum(1 / (1 + np.exp(-logit)), 1 - 1e-7)),
    )


def zeta_plane(dtype, n):
    """(x, q): x from just above 1 to 100, q of every size, and integers x with negative q."""
    return _finish(
        dtype,
        (1 + _spread(1e-6, 100, 2 * n), _spread(0.05, 100, 2 * n, 1)),
        (1 + _spread(0.01, 3, n), _spread(1e-12, 1e20, n, 1)),
        (np.round(_spread(2, 30, n)), -_spread(1e-3, 100, n, 1)),
    )


def polygamma_plane(dtype, n):
    """(a, x): orders from 0 to 100, and x of both signs."""
    return _finish(
        dtype,
        (np.floor(_spread(0.7, 100, 2 * n)), _spread(0.05, 200, 2 * n, 1)),
        (np.floor(_spread(0.7, 5, n)), _spread(1e-12, 1e20, n, 1)),
        (np.floor(_spread(0.7, 30, n)), -_spread(1e-3, 100, n, 1)),
    )
