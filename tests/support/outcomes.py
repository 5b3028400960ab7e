"""Compares plain Python calls in two libraries, errors included."""


def outcome(function, *args):
    """What the call gives, as text, or else which of Python's errors it raises."""
    try:
        return repr(function(*args))
    except (IndexError, TypeError, ValueError) as error:
        return next(kind for kind in (IndexError, TypeError, ValueError) if isinstance(error, kind))
