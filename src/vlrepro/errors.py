"""The one exception that users are meant to see."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager


class InputError(Exception):
    """A problem that the user can cure. Its message names the file, the place and the cure."""


def some(items: Iterable[object], shown: int = 5) -> str:
    """The first few items, for a message that must stay short however many are wrong."""
    listed = [str(item) for item in items]
    rest = f" and {len(listed) - shown:,} more" if len(listed) > shown else ""
    return ", ".join(listed[:shown]) + rest


@contextmanager
def without_traceback() -> Iterator[None]:
    """End the program with just the message, if the fault is not the program's own."""
    try:
        yield
    except (InputError, OSError) as error:
        print(f"error: {error}", file=sys.stderr, flush=True)
        raise SystemExit(1) from None
