"""Writes the special functions' polynomial tables. Run it with `python -m tools.fit_tables`.

Each table is the Chebyshev series of a function from which poles, logarithms, growth and
oscillation have been divided out. It is interpolated with mpmath, and cut where its terms no longer
matter in float64.
"""

from pathlib import Path

import mpmath as mp

PATH = Path(__file__).parents[1] / "src/jgrads/_src/kernels/special/tables.py"
HEADER = '''\
"""Chebyshev series. `python -m tools.fit_tables` writes this file: change it there."""

from jgrads._src.kernels.special.numerics import Fit

# fmt: off
'''
NODES = 48
NEGLIGIBLE = 2.0**-58


def square(f):
    """`f` as a function of x²."""
    return lambda v: f(mp.sqrt(v))


def inverse(f, shift=0):
    """`f` as a function of 1 / (x + shift)."""
    return lambda v: f(1 / v - shift)


def inverse_square(f):
    """`f` as a function of 1 / x²."""
    return lambda v: f(1 / mp.sqrt(v))


def bessel(n):
    def i_far(x):
        return mp.besseli(n, x) * mp.exp(-x) * mp.sqrt(x)

    def k_near(x):
        return (mp.besselk(n, x) + (-1) ** n * mp.log(x) * mp.besseli(n, x) - n / x) / x**n

    def k_far(x):
        return mp.besselk(n, x) * mp.exp(x) * mp.sqrt(x)

    def y_near(x):
        return (mp.bessely(n, x) - 2 / mp.pi * (mp.log(x) * mp.besselj(n, x) - n / x)) / x**n

    def hankel(x):
        return mp.hankel1(n, x) * mp.sqrt(x / 2) * mp.expj(-x + (2 * n + 1) * mp.pi / 4)

    over = " / x" if n else ""
    i_text = f"√x exp(−x) I{n}(x), in 1 / x"
    k_text = "(K1(x) − log(x) I1(x) − 1 / x) / x" if n else "K0(x) + log(x) I0(x)"
    y_text = "(Y1(x) − 2/π (log(x) J1(x) − 1 / x)) / x" if n else "Y0(x) − 2/π log(x) J0(x)"
    h_text = f"H = √(x/2) (J{n}(x) + i Y{n}(x)) exp(i ({2 * n + 1}π/4 − x)), in 1 / x²"
    return [
        (f"I{n}_NEAR", f"I{n}(x){over}, in x²", 0, 4, square(lambda x: mp.besseli(n, x) / x**n)),
        (f"I{n}_MIDDLE", i_text, 1 / 8, 1 / 2, inverse(i_far)),
        (f"I{n}_FAR", i_text, 0, 1 / 8, inverse(i_far)),
        (f"K{n}_NEAR", f"{k_text}, in x²", 0, 1, square(k_near)),
        (f"K{n}_FAR", f"√x exp(x) K{n}(x), in 1 / (x + 1)", 0, 1 / 2, inverse(k_far, 1)),
        (f"J{n}_NEAR", f"J{n}(x){over}, in x²", 0, 16, square(lambda x: mp.besselj(n, x) / x**n)),
        (f"Y{n}_NEAR", f"{y_text}, in x²", 0, 16, square(y_near)),
        (f"H{n}_REAL", f"Re H, {h_text}", 0, 1 / 16, inverse_square(lambda x: hankel(x).real)),
        (
            f"H{n}_IMAG",
            f"x Im H, {h_text}",
            0,
            1 / 16,
            inverse_square(lambda x: x * hankel(x).imag),
        ),
    ]


def gamma():
    root = mp.findroot(mp.digamma, 1.5)

    def stirling(x):
        return x * (mp.loggamma(x) - (x - 0.5) * mp.log(x) + x - mp.log(2 * mp.pi) / 2)

    return [
        ("LGAMMA", "log Γ(2 + x) / x", -0.5, 0.5, lambda x: mp.loggamma(2 + x) / x),
        (
            "STIRLING",
            "x (log Γ(x) − Stirling's formula), in 1 / x²",
            0,
            0.25,
            inverse_square(stirling),
        ),
        (
            "DIGAMMA",
            "ψ(1 + x) / (1 + x − ψ's root)",
            0,
            1,
            lambda x: mp.digamma(1 + x) / (1 + x - root),
        ),
    ]


def remainders():
    return [
        (
            "ATANH",
            "(atanh(x) − x) / x³, in x²",
            0,
            0.36,
            square(lambda x: (mp.atanh(x) - x) / x**3),
        ),
        ("EXP", "(exp(x) − 1 − x) / x²", -1, 1, lambda x: (mp.expm1(x) - x) / x**2),
    ]


def dawson():
    def f(x):
        return mp.sqrt(mp.pi) / 2 * mp.exp(-x * x) * mp.erfi(x)

    return [
        ("DAWSON_NEAR", "F(x) / x, in x²", 0, 2.25, square(lambda x: f(x) / x)),
        ("DAWSON_INNER", "F(x)", 1.5, 3.5, f),
        ("DAWSON_OUTER", "F(x)", 3.5, 6, f),
        ("DAWSON_FAR", "x F(x), in 1 / x²", 0, 1 / 36, inverse_square(lambda x: x * f(x))),
    ]


def fresnel():
    def tail(x):
        return mp.mpc(0.5 - mp.fresnelc(x), 0.5 - mp.fresnels(x)) * mp.expjpi(-x * x / 2)

    text = "g + i f = (½ − C(x) + i (½ − S(x))) exp(−iπx²/2), in 1 / x²"
    return [
        ("FRESNEL_COS", "C(x) / x, in x⁴", 0, 1.5**4, square(square(lambda x: mp.fresnelc(x) / x))),
        (
            "FRESNEL_SIN",
            "S(x) / x³, in x⁴",
            0,
            1.5**4,
            square(square(lambda x: mp.fresnels(x) / x**3)),
        ),
        ("FRESNEL_F", f"x f, {text}", 0, 4 / 9, inverse_square(lambda x: x * tail(x).imag)),
        ("FRESNEL_G", f"x³ g, {text}", 0, 4 / 9, inverse_square(lambda x: x**3 * tail(x).real)),
    ]


def exponential_integral():
    def scaled(x):
        return x * mp.exp(-x) * mp.ei(x)

    text = "x exp(−x) Ei(x)"
    return [
        ("EI_NEGATIVE", f"{text}, in 1 / (1 − x)", 0, 1 / 2, inverse(lambda x: scaled(-x), 1)),
        ("EI_NEAR", "Ei(x) − log|x|", -1, 2, lambda x: mp.ei(x) - mp.log(abs(x))),
        ("EI_INNER", f"{text}, in log x", 0.69, 2.2, lambda v: scaled(mp.exp(v))),
        ("EI_OUTER", f"{text}, in log x", 2.19, 3.69, lambda v: scaled(mp.exp(v))),
        ("EI_FAR", f"{text}, in 1 / x", 0, 1 / 40, inverse(scaled)),
    ]


def chebyshev(f, low, high):
    """The series' coefficients. No node is at an end, or at the middle, so `f` may be 0/0 there."""
    low, high = mp.mpf(low), mp.mpf(high)
    angles = [mp.pi * (j + 0.5) / NODES for j in range(NODES)]
    values = [f((high + low) / 2 + (high - low) / 2 * mp.cos(angle)) for angle in angles]
    series = [
        mp.fdot(values, [mp.cos(k * angle) for angle in angles]) * (2 if k else 1) / NODES
        for k in range(NODES)
    ]
    floor = NEGLIGIBLE * max(map(abs, series))
    count = 1 + max(k for k, c in enumerate(series) if abs(c) > floor)
    if count > NODES - 8:
        raise ValueError(f"no convergence on [{low}, {high}]: split the interval")
    return [float(c) for c in series[:count]]


def entry(name, text, low, high, f):
    series = [f"{c: .16e}," for c in chebyshev(f, low, high)]
    rows = "".join(f"    {' '.join(series[i : i + 3])}\n" for i in range(0, len(series), 3))
    return f"\n# {text}\n{name} = Fit({low}, {high}, (\n{rows}))\n"


@mp.workdps(50)
def source():
    families = (
        bessel(0),
        bessel(1),
        gamma(),
        remainders(),
        dawson(),
        fresnel(),
        exponential_integral(),
    )
    return HEADER + "".join(entry(*table) for family in families for table in family)


if __name__ == "__main__":
    PATH.write_text(source(), encoding="utf-8")
