"""One checked file from the first of several addresses that has it."""

import hashlib
from collections.abc import Callable, Sequence
from pathlib import Path

from filelock import FileLock

from vlrepro.errors import InputError
from vlrepro.sources.transfer import transfer

Check = Callable[[Path], str | None]  # says what is wrong with a file, if anything is


def fetch(locations: Sequence[str], target: Path, check: Check, cure: str) -> None:
    """Make `target` a file that passes `check`. One that is there already costs no request."""
    target.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(target.parent / ".locks" / target.name):  # scales share their downloads
        failures = []
        if target.exists():
            if not (problem := check(target)):
                return
            failures.append(f"{target}: {problem}; {_set_aside(target, target)}")
        for location in locations:
            # A partial file per address: two hosts' copies of one file may differ.
            tag = hashlib.sha256(location.encode()).hexdigest()[:8]
            partial = target.with_name(f"{target.name}.{tag}.partial")
            try:
                transfer(location, partial, target.name)
            except OSError as error:
                failures.append(f"{location}: {error}")
                continue
            if problem := check(partial):
                failures.append(f"{location}: {problem}; {_set_aside(partial, target)}")
                continue
            partial.replace(target)
            print(*(f"skipped {failure}\n" for failure in failures), sep="", end="")
            return
    tried = "".join(f"\n  {failure}" for failure in failures)
    raise InputError(
        f"no good copy of {target.name} was found. Tried:{tried}\n"
        f"Fetch it by hand and save it as {target.absolute()}. {cure}"
    )


def _set_aside(file: Path, target: Path) -> str:
    # A rejected download may be fetched again, but a hand-placed file may be the only copy.
    kind = "rejected" if file != target else f"{file.stat().st_mtime_ns}.rejected"
    return f"set aside as {file.replace(target.with_name(f'{target.name}.{kind}'))}"
