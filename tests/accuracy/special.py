"""The special functions' exact values and derivatives."""

import functools

import jax.scipy.special as jsp
import mpmath as mp
import numpy as np

from tests.accuracy import points
from tests.accuracy.points import line
from tests.accuracy.sweep import Subject, unary


def with_digits_for(size):
    """Evaluates with `size` times the digits of x added, for a formula that cancels so many."""

    def decorate(function):
        def wrapper(x):
            with mp.extraprec(size * max(0, mp.mag(x or 1))):
                return function(x)

        return wrapper

    return decorate


def _cached(function, order):
    """A Bessel function. mpmath is slow at integer orders, and several ops need the same values."""
    at = functools.cache(lambda x, _precision: function(order, x))
    return lambda x: at(x, mp.mp.prec)


I0, I1, J0, J1, K0, K1, Y0, Y1 = (
    _cached(f, n) for f in (mp.besseli, mp.besselj, mp.besselk, mp.bessely) for n in (0, 1)
)


def cancels(function):
    """For scaled Bessel functions' derivatives, which are smaller than their terms by x."""
    wide = with_digits_for(1)(function)
    return lambda x: wide(x) if abs(x) > 1e6 else function(x)


def over_x(function, x):
    return function(x) / x if x else mp.mpf(0.5)


def erfc(x):
    return mp.erfc(max(-40, min(40, x)))


def gaussian(x):
    return 2 / mp.sqrt(mp.pi) * mp.exp(-x * x)


@functools.cache
def erfcinv(tail):
    """For 0 ≤ tail ≤ 1, by Newton's method on the logarithm, which is concave."""
    if tail > 0.5 or tail == 0:
        return mp.erfinv(1 - tail)
    z = mp.sqrt(-mp.log(tail))
    for _ in range(7):
        z += mp.log(mp.erfc(z) / tail) * mp.erfc(z) / gaussian(z)
    return z


def erfinv(x):
    return mp.erfinv(x) if abs(x) < 0.5 else mp.sign(x) * erfcinv(1 - abs(x))


def ndtri(p):
    return mp.sign(p - 0.5) * mp.sqrt(2) * erfcinv(2 * min(p, 1 - p))


def dawson(x):
    return x * mp.hyp1f1(1, 1.5, -x * x)


def fresnel(function):
    return lambda x: function(x) if abs(x) < 1e20 else mp.sign(x) / 2


def spence(x):
    # mpmath's series crawls where 1 − x nears the unit circle.
    if x > 2:
        return -spence(1 / x) - mp.log(x) ** 2 / 2
    if x > 1:
        return -mp.polylog(2, 1 - 1 / x) - mp.log(x) ** 2 / 2
    if x < 0.5:
        return mp.pi**2 / 6 - (mp.log(x) * mp.log1p(-x) + mp.polylog(2, x) if x else 0)
    return mp.polylog(2, 1 - x)


def polygamma(n, x):
    if x <= 0 and mp.isint(x):
        raise ValueError("a pole")
    if x < -200:  # only ψ and ψ′ are asked for this far out, where mpmath would step to 0
        sin = mp.sinpi(x)
        return (
            (mp.pi / sin) ** 2 - mp.psi(1, 1 - x)
            if n
            else mp.psi(0, 1 - x) - mp.pi * mp.cospi(x) / sin
        )
    return (-1) ** (n + 1) * mp.factorial(n) * zeta(n + 1, x) if n else mp.psi(0, x)


def zeta(s, q, derivative=0):
    # mpmath stops summing at an absolute error, so a small result needs more digits.
    with mp.extraprec(min(1200, int(s * max(0, mp.mag(q))))):
        count = max(0, int(mp.ceil(-q)))
        negative = mp.fsum((q + k) ** -s for k in range(count))
        return negative + mp.zeta(s, q + count, derivative)


def zeta_ds(s, q):
    return zeta(s, q, 1) if q > 0 else mp.nan


def _tail(log_front, series, parameters, x, i, upper, is_past_mode):
    """A regularized integral exp(log_front) · series, or its complement, or a parameter's slope."""
    scale = log_front(*parameters, x)
    if scale < -900:
        return int(is_past_mode != upper) if i is None else 0

    def lower(shift):
        moved = [p + shift * (j == i) for j, p in enumerate(parameters)]
        return mp.exp(log_front(*moved, x)) * series(*moved, x)

    with mp.extradps(40 + int(abs(scale) / 2.3) * is_past_mode):
        if i is None:
            return 1 - lower(0) if upper else lower(0)
        h = min(parameters[i], 1) * mp.mpf(10) ** -18
        return (lower(h) - lower(-h)) / (2 * h) * (-1 if upper else 1)


def igamma(a, x, i=None, upper=False):
    def log_front(a, x):
        return a * mp.log(x) - x - mp.loggamma(a + 1)

    def series(a, x):
        return mp.hyp1f1(1, a + 1, x, maxterms=10**6, force_series=True)

    return _tail(log_front, series, (a,), x, i, upper, x > a)


def betainc(a, b, x, i=None, upper=False):
    def log_front(a, b, x):
        return a * mp.log(x) + b * mp.log1p(-x) - mp.log(a * mp.beta(a, b))

    def series(a, b, x):
        return mp.hyp2f1(a + b, 1, a + 1, x, maxterms=10**6)

    if x > 0.5:
        return betainc(b, a, 1 - x, None if i is None else 1 - i, upper=True)
    return _tail(log_front, series, (a, b), x, i, upper, x > a / (a + b))


def gamma_density(a, x):
    return mp.exp((a - 1) * mp.log(x) - x - mp.loggamma(a))


BOTH = ("value", "x")
POSITIVE = line(0)
POLES = line(edges=(1, 2, -1, -7))

SPECIAL = [
    unary("Erf", mp.erf, gaussian, jax=jsp.erf),
    unary("Erfc", erfc, lambda x: -gaussian(x), jax=jsp.erfc),
    unary(
        "Erfinv", erfinv, lambda x: 1 / gaussian(erfinv(x)), line(-1, 1, edges=(-1, 1)), jsp.erfinv
    ),
    unary("Ndtri", ndtri, lambda x: 1 / mp.npdf(ndtri(x)), line(0, 1, edges=(0.5, 1)), jsp.ndtri),
    unary(
        "Lgamma", lambda x: mp.loggamma(x).real, lambda x: polygamma(0, x), POLES, jsp.gammaln, BOTH
    ),
    unary(
        "Digamma",
        lambda x: polygamma(0, x),
        lambda x: polygamma(1, x),
        POLES,
        jsp.digamma,
        ("value",),
    ),
    unary("BesselI0", I0, I1, jax=jsp.i0),
    unary("BesselI1", I1, lambda x: I0(x) - over_x(I1, x), jax=jsp.i1),
    unary(
        "BesselI0e",
        lambda x: I0(x) * mp.exp(-abs(x)),
        cancels(lambda x: (I1(x) - mp.sign(x) * I0(x)) * mp.exp(-abs(x))),
        jax=jsp.i0e,
    ),
    unary(
        "BesselI1e",
        lambda x: I1(x) * mp.exp(-abs(x)),
        cancels(lambda x: (I0(x) - over_x(I1, x) - mp.sign(x) * I1(x)) * mp.exp(-abs(x))),
        jax=jsp.i1e,
        roots=("x",),
    ),
    unary("BesselJ0", J0, lambda x: -J1(x), roots=BOTH),
    unary("BesselJ1", J1, lambda x: J0(x) - over_x(J1, x), roots=BOTH),
    unary("BesselK0", K0, lambda x: -K1(x), POSITIVE),
    unary("BesselK1", K1, lambda x: -K0(x) - K1(x) / x, POSITIVE),
    unary(
        "BesselK0e",
        lambda x: K0(x) * mp.exp(x),
        cancels(lambda x: (K0(x) - K1(x)) * mp.exp(x)),
        POSITIVE,
    ),
    unary(
        "BesselK1e",
        lambda x: K1(x) * mp.exp(x),
        cancels(lambda x: (K1(x) - K0(x) - K1(x) / x) * mp.exp(x)),
        POSITIVE,
    ),
    unary("BesselY0", Y0, lambda x: -Y1(x), POSITIVE, roots=BOTH),
    unary("BesselY1", Y1, lambda x: Y0(x) - Y1(x) / x, POSITIVE, roots=BOTH),
    unary(
        "Dawsn",
        with_digits_for(1)(dawson),
        with_digits_for(2)(lambda x: 1 - 2 * x * dawson(x)),
        jax=getattr(jsp, "dawsn", None),
        roots=("x",),
    ),
    # JAX's `expi` is left out: its loop takes too long at some of these points.
    unary("Expint", mp.ei, lambda x: mp.exp(x) / x, roots=("value",)),
    unary(
        "FresnelCos",
        fresnel(mp.fresnelc),
        lambda x: mp.cospi(mp.fmul(x, x / 2, exact=True)),
        jax=lambda x: jsp.fresnel(x)[1],
    ),
    unary(
        "FresnelSin",
        fresnel(mp.fresnels),
        lambda x: mp.sinpi(mp.fmul(x, x / 2, exact=True)),
        jax=lambda x: jsp.fresnel(x)[0],
    ),
    unary(
        "Spence",
        spence,
        lambda x: -1 if x == 1 else mp.log(x) / (1 - x),
        line(0, edges=(1,)),
        jsp.spence,
    ),
    Subject(
        "Polygamma",
        {"value": polygamma, "x": lambda n, x: polygamma(n + 1, x)},
        points.polygamma_plane,
        lambda n, x: jsp.polygamma(n.astype(np.int32), x),
        BOTH,
        ("a", "x"),
    ),
    Subject(
        "Zeta",
        {"value": zeta, "x": zeta_ds, "q": lambda s, q: -s * zeta(s + 1, q)},
        points.zeta_plane,
        jsp.zeta,
        ("value", "x", "q"),
        ("x", "q"),
    ),
    Subject(
        "Igamma",
        {"value": igamma, "a": functools.partial(igamma, i=0), "x": gamma_density},
        points.gamma_plane,
        jsp.gammainc,
        inputs=("a", "x"),
    ),
    Subject(
        "Igammac",
        {
            "value": functools.partial(igamma, upper=True),
            "a": functools.partial(igamma, i=0, upper=True),
            "x": lambda a, x: -gamma_density(a, x),
        },
        points.gamma_plane,
        jsp.gammaincc,
        inputs=("a", "x"),
    ),
    Subject(
        "Betainc",
        {
            "value": betainc,
            "a": functools.partial(betainc, i=0),
            "b": functools.partial(betainc, i=1),
            "x": lambda a, b, x: x ** (a - 1) * (1 - x) ** (b - 1) / mp.beta(a, b),
        },
        points.beta_cube,
        jsp.betainc,
        inputs=("a", "b", "x"),
    ),
]
