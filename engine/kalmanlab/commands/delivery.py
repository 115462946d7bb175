"""Let rows leave only once the state that counts them as sent is safely on disk.

1. The output, with its new rows, is staged in a hidden folder beside its place.
2. A journal beside the state names the staged file, and says how much of it each state owes.
3. The state is saved.
4. The staged file is moved into place.

Each step happens whole or not at all. So a run that finds the staged file still there knows that
its rows never left, and the state that it finds tells whether they were counted.
"""

import hashlib
import json
import os
import re
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import chain
from pathlib import Path
from typing import IO

from kalmanlab import doubts
from kalmanlab.commands.outputs import is_stream, open_stream
from kalmanlab.errors import InputError
from kalmanlab.files import parts_of, remove_leftovers, write_file
from kalmanlab.words import listed

_STAGING_FOLDER = re.compile(r"\.kalmanlab-[0-9a-f]{16}\.staging")


class Delivery:
    """One run's rows, on their way out. The caller holds the state's lock.

    `saved` is the state as this run found it, or as it began a new one. `rows` is an empty file.
    It is given what an earlier run still owes, and the caller then adds this run's rows.
    """

    def __init__(self, state: Path, saved: bytes, rows: IO[bytes]) -> None:
        self._state, self._saved, self._rows = state, saved, rows
        self._journal = state.with_name(f"{state.name}.journal")
        for secret in (state, self._journal):
            remove_leftovers(secret)
        self._left_staged = self._recover()
        self._owed = self._size

    def send(self, output: str, header: bytes, saved: bytes) -> None:
        """Add the rows to `output`. `saved` counts them."""
        self._name_unconfirmed()
        if is_stream(output):
            self._to_stream(output, header, saved)
            return
        path = Path(os.path.realpath(output))
        with _named(output):
            is_begun = path.exists() and path.stat().st_size > 0
        if self._size or not is_begun:
            self._to_file(path, _whole_lines(path) if is_begun else [header], saved)
        else:
            self._tidy()

    @property
    def _size(self) -> int:
        return self._rows.seek(0, os.SEEK_END)

    def _to_file(self, output: Path, above: Iterable[bytes], saved: bytes) -> None:
        if not self._state.exists():
            # This fixes the noise, so whatever a killed run leaves behind is not another draw.
            _write_secret(self._state, self._saved)
        # One folder for each state, so that two jobs may share an outbox.
        key = _digest(os.fsencode(self._state))[:16]
        staged = output.with_name(f".kalmanlab-{key}.staging") / os.urandom(8).hex()
        with _named(str(output)):
            _stage(staged, chain(above, parts_of(self._rows)), output)
        journal = {
            "staged": str(staged),
            "start": staged.stat().st_size - self._size,
            "owed": {_digest(self._saved): self._owed, _digest(saved): self._size},  # in bytes
        }
        _write_secret(self._journal, json.dumps(journal).encode())
        _write_secret(self._state, saved)
        try:
            os.replace(staged, output)
        except OSError as error:
            raise InputError(f"{output}: {error.strerror}. The next run sends these rows") from None
        _sync(output.parent)
        _clear(staged)
        self._tidy()

    def _to_stream(self, output: str, header: bytes, saved: bytes) -> None:
        """A stream cannot say what it took, so a copy is kept until all of it has been written."""
        with open_stream(output) as stream:
            # A file that is added to with >> has its header already.
            continued = stream.seekable() and os.fstat(stream.fileno()).st_size > 0
            name = f"{self._state.name}.unconfirmed-{_digest(saved)[:8]}.csv"
            copy, has_rows = self._state.with_name(name), self._size > 0
            if has_rows:
                self._to_file(copy, [header], saved)
            else:
                self._tidy()
            try:
                for part in chain([] if continued else [header], parts_of(self._rows)):
                    while part:
                        part = part[os.write(stream.fileno(), part) :]
            except OSError as error:
                if has_rows:
                    raise InputError(
                        f"the output failed ({error.strerror}). This run's rows count as sent, "
                        f"and are kept in {copy}"
                    ) from None
            if has_rows:
                copy.unlink()

    def _name_unconfirmed(self) -> None:
        start = f"{self._state.name}.unconfirmed-"
        if copies := [path for path in self._state.parent.iterdir() if path.name.startswith(start)]:
            doubts.warn(
                [
                    "An earlier run was cut off while it wrote, and its rows are not sent again. "
                    f"Pass on those that did not arrive, and delete {listed(sorted(copies))}."
                ]
            )

    def _recover(self) -> Path | None:
        """What an earlier run staged. Rows that it counted as sent, but never moved, are copied."""
        if not self._journal.exists():
            return None
        try:
            journal = json.loads(self._journal.read_bytes())
            staged, start = Path(journal["staged"]), int(journal["start"])
            owed = int(journal["owed"].get(_digest(self._saved), 0))
        except (ValueError, LookupError, TypeError, AttributeError):
            raise InputError(
                f"{self._journal} is damaged. Delete it to carry on: no row is then sent twice, "
                "but those of an interrupted run may be missing"
            ) from None
        if owed and staged.exists():
            with staged.open("rb") as file:
                file.seek(start)
                shutil.copyfileobj(file, self._rows)
            self._rows.truncate(min(owed, self._size))
        return staged

    def _tidy(self) -> None:
        if self._left_staged is not None:
            _clear(self._left_staged)
        self._journal.unlink(missing_ok=True)


def _stage(staged: Path, contents: Iterable[bytes], output: Path) -> None:
    staged.parent.mkdir(mode=0o700, exist_ok=True)
    try:
        write_file(staged, contents)
        if output.exists():
            os.close(os.open(output, os.O_WRONLY))  # Renaming would succeed over a read-only file.
            shutil.copymode(output, staged)
    except OSError:
        staged.unlink(missing_ok=True)
        with suppress(OSError):  # It stays if an earlier run's rows wait in it.
            staged.parent.rmdir()
        raise
    _sync(staged.parent)
    _sync(output.parent)


def _clear(staged: Path) -> None:
    """Remove its folder, with what killed runs left there."""
    if _STAGING_FOLDER.fullmatch(staged.parent.name):
        shutil.rmtree(staged.parent, ignore_errors=True)


def _whole_lines(path: Path) -> Iterator[bytes]:
    """The file's contents, with a line end after the last line."""
    part = b""
    with path.open("rb") as file:
        for part in parts_of(file):
            yield part
    if not part.endswith(b"\n"):
        yield b"\n"


def _digest(contents: bytes) -> str:
    return hashlib.sha256(contents).hexdigest()


def _write_secret(path: Path, contents: bytes) -> None:
    write_file(path, contents, private=True)
    _sync(path.parent)


def _sync(folder: Path) -> None:
    """Make a new name in the folder outlast a power cut. Windows has no such call."""
    if os.name == "posix":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


@contextmanager
def _named(output: str) -> Iterator[None]:
    """The staged file's name would mean nothing to the user."""
    try:
        yield
    except OSError as error:
        raise OSError(error.errno, error.strerror, output) from None
