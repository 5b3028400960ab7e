"""Pairs Keras's weights with a module's variables by their paths, and never by their order."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence

from jgrads._src.arguments import errors
from jgrads._src.keras.weights.sources import Path, split

Names = Mapping[str, str | None] | Callable[[str], str | None]


def rename(weights: Sequence[Sequence[Path]], names: Names | None) -> list[list[Path | None]]:
    """Each path of each weight as `names` rewrites it, or None if it is to be left out."""
    if names is None:
        return [list(paths) for paths in weights]
    if callable(names):
        return [[_ask(names, path, n == 0) for n, path in enumerate(paths)] for paths in weights]
    if not isinstance(names, Mapping):
        raise errors.type_error("names", "be a mapping or a function", type(names).__name__)
    table = {split(old): _replacement(new) for old, new in names.items()}
    every = [path for paths in weights for path in paths]
    runs = {p[i:j] for p in every for i in range(len(p)) for j in range(i + 1, len(p) + 1)}
    if unknown := [old for old in names if split(old) not in runs]:
        raise errors.value_error("names", "have keys that occur in the weights' paths", unknown)
    return [[_rewrite(path, table) for path in paths] for paths in weights]


def _ask(names: Callable[[str], str | None], path: Path, first: bool) -> Path | None:
    """A function that looks paths up in a table need only know a shared weight's first one."""
    try:
        return _replacement(names("/".join(path)))
    except LookupError:
        if first:
            raise
        return None


def _replacement(name: str | None) -> Path | None:
    if name is not None and not isinstance(name, str):
        raise errors.type_error("names", "give strings or None", type(name).__name__)
    return None if name is None else split(name)


def _rewrite(path: Path, table: Mapping[Path, Path | None]) -> Path | None:
    """Replaces runs of parts from left to right, the longest first."""
    if not path:
        return ()
    length = next((n for n in range(len(path), 0, -1) if path[:n] in table), 1)
    head, rest = table.get(path[:length], path[:1]), _rewrite(path[length:], table)
    return None if head is None or rest is None else head + rest


def _fit(weight: Path, variable: Path, foreign: set[str]) -> tuple[int, int] | None:
    """How many last parts agree, and how many of the two paths that uses up. None for no match.

    The layer's name must agree as well as the weight's, if both paths have one. `foreign` holds
    the module's scopes that the variable lies outside. A weight within one of them is no match.
    """
    shortest = min(len(weight), len(variable))
    shared = next((n for n in range(shortest) if weight[-1 - n] != variable[-1 - n]), shortest)
    if shared < min(shortest, 2) or foreign.intersection(weight[:-shared]):
        return None
    return shared, (shared == len(weight)) + (shared == len(variable))


def pair(
    weights: Sequence[Sequence[Path]], variables: Sequence[Sequence[Path]]
) -> tuple[list[tuple[int, int]], list[tuple[int, int]]]:
    """The certain pairs of indices, and the pairs that tie. Either side may go by several paths.

    The best fits are taken first. A pair is certain if neither side has another as good. A shared
    weight may fill a variable for each of its paths, but a second only if a scope agrees as well.
    """
    scopes = {part for paths in variables for path in paths for part in path[:-1]}
    by_last = defaultdict(list)
    for v, paths in enumerate(variables):
        foreign = scopes.difference(*paths)
        for path in paths:
            by_last[path[-1:]].append((v, path, foreign))
    by_fit: dict[tuple[int, int], dict[tuple[int, Path, int], None]] = defaultdict(dict)
    for w, paths in enumerate(weights):
        for place in paths:
            for v, path, foreign in by_last[place[-1:]]:
                if fit := _fit(place, path, foreign):
                    by_fit[fit][w, place, v] = None

    certain: list[tuple[int, int]] = []
    tied: list[tuple[int, int]] = []
    used: set[tuple[int, Path]] = set()
    for fit in sorted(by_fit, reverse=True):
        taken_w, taken_v = ({pair[side] for pair in certain + tied} for side in (0, 1))
        scoped = fit[0] > 2 or fit[1] == 2
        open_places = [(w, place, v) for w, place, v in by_fit[fit] if (w, place) not in used]
        # A path is spent once it meets a variable that its weight already has.
        had = set(certain)
        used |= {(w, place) for w, place, v in open_places if (w, v) in had}
        free = [
            (w, place, v)
            for w, place, v in open_places
            if (w, place) not in used and v not in taken_v and (scoped or w not in taken_w)
        ]
        choices = Counter((w, place) for w, place, _ in free)
        undecided = {(w, v) for w, place, v in free if choices[w, place] > 1}
        pairs = dict.fromkeys((w, v) for w, _, v in free)
        rivals = Counter(v for _, v in pairs)
        for w, v in pairs:
            (tied if (w, v) in undecided or rivals[v] > 1 else certain).append((w, v))
        used |= set(choices)
    return certain, tied
