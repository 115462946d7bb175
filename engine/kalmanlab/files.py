"""Write a file so that a failure, such as a full disk, leaves the earlier one whole."""

import errno
import hashlib
import os
import stat
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO

# These name a stream that is already open, even when it leads to a regular file.
_OPEN_STREAMS = ("/dev/stdout", "/dev/stderr", "/dev/fd/", "/proc/self/fd/")
_PART_BYTES = 2**20


def parts_of(file: IO[bytes]) -> Iterator[bytes]:
    """All that a file holds, in parts that take little memory."""
    file.seek(0)
    while part := file.read(_PART_BYTES):
        yield part


def write_file(
    path: str | os.PathLike[str], contents: bytes | Iterable[bytes], *, private: bool = False
) -> None:
    """Replace the file at `path` in one step, or leave it as it was.

    `~` is expanded, and a link is followed. An existing file keeps its permissions and a new one
    follows the umask, unless `private` limits it to its owner. A device or a pipe cannot be
    replaced, so it is written to.
    """
    path, parts = Path(path).expanduser(), [contents] if isinstance(contents, bytes) else contents
    mode = path.stat().st_mode if path.exists() else None
    if str(path).startswith(_OPEN_STREAMS) or (mode is not None and not stat.S_ISREG(mode)):
        with path.open("wb") as stream:
            stream.writelines(parts)
        return
    if mode is not None:
        # Renaming would succeed over a read-only file.
        os.close(os.open(path, os.O_WRONLY))
    target = Path(os.path.realpath(path))
    if not target.parent.exists():
        raise FileNotFoundError(
            errno.ENOENT, f"The folder {target.parent} does not exist", str(path)
        )
    try:
        _replace(target, parts, 0o600 if private else mode)
    except OSError as error:
        # The temporary name would mean nothing to the caller.
        raise OSError(error.errno, error.strerror, str(path)) from None


def remove_leftovers(target: Path) -> None:
    """Delete what killed writes left beside a file. Nobody may be writing it now."""
    for path in target.parent.glob(f"{_temporary_prefix(target)}*.tmp"):
        path.unlink(missing_ok=True)


def _temporary_prefix(target: Path) -> str:
    """The target's own name could leave no room for more."""
    return f".kalmanlab-{hashlib.sha256(os.fsencode(target.name)).hexdigest()[:16]}-"


def _replace(target: Path, parts: Iterable[bytes], mode: int | None) -> None:
    temporary = target.with_name(f"{_temporary_prefix(target)}{os.urandom(8).hex()}.tmp")
    initial = 0o666 if mode is None else 0o600
    try:
        with open(temporary, "xb", opener=lambda name, how: os.open(name, how, initial)) as file:
            file.writelines(parts)
            file.flush()
            os.fsync(file.fileno())
        if mode is not None:
            temporary.chmod(stat.S_IMODE(mode))
        os.replace(temporary, target)
    finally:
        temporary.unlink(missing_ok=True)
