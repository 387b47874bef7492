"""The audit log: JSON lines, each holding the hash of the one before, and on disk before the step that it records."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any, BinaryIO

from filelock import FileLock
from pydantic_core import from_json

from simlab.actions.canonical import canonical
from simlab.errors import BadInput
from simlab.files import PathLike, state_folder
from simlab.hashing import sha256
from simlab.validation import StrictModel, load_json

VERSION = 1
GENESIS = "0" * 64
OPENING = b'{"hash":"'
HASHED_FROM = len(OPENING) + len(GENESIS) + len(b'",')
MAX_LINE_BYTES = 64 * 2**20
UNINDEXED_BYTES = 2**16
"""Reading this much again costs less than a commit to the index."""

Entry = dict[str, Any]


class BrokenLog(BadInput):
    """A line is not as simlab wrote it."""


class AuditReport(StrictModel):
    passed: bool
    lines: int
    """How many are sound, from the first."""
    head: str
    """The hash of the last of those."""
    torn_bytes: int
    fault: str | None


def default_audit_path() -> Path:
    return Path(os.environ.get("NEWTON_MCP_AUDIT_PATH", "").strip() or state_folder() / "audit.jsonl")


def chained_line(entry: Entry, previous: str) -> tuple[bytes, str]:
    """A line and its hash, which is that of the line's own text without the `hash` member."""
    body = canonical(entry | {"version": VERSION, "previous": previous})
    own = sha256(body)
    return b'%b%b",%b\n' % (OPENING, own.encode(), body[1:]), own


def check_audit(path: PathLike) -> AuditReport:
    lines, head, fault, torn = 0, GENESIS, None, 0
    try:
        with Path(path).open("rb") as file:
            end = 0
            for start, size, entry in _entries(file, GENESIS):
                lines, head, end = lines + 1, entry["hash"], start + size
            torn = file.tell() - end
    except BrokenLog as error:
        fault = f"line {lines + 1} {error}"
    except OSError as error:
        raise BadInput(f"cannot read {path}: {error.strerror}") from None
    return AuditReport(passed=fault is None, lines=lines, head=head, torn_bytes=torn, fault=fault)


def _entries(file: BinaryIO, previous: str) -> Iterator[tuple[int, int, Entry]]:
    """Each line from the file's position on, with its start and size in bytes. A torn last line is passed over."""
    start = file.tell()
    while line := file.readline(MAX_LINE_BYTES):
        if (entry := _checked_entry(line)) is None:
            if not line.endswith(b"\n") and len(line) < MAX_LINE_BYTES and OPENING.startswith(line[: len(OPENING)]):
                return
            raise BrokenLog("was altered, or was not written by simlab")
        if entry.get("version") != VERSION:
            raise BrokenLog(f"is not of version {VERSION}, the one that this simlab reads")
        if entry.get("previous") != previous:
            raise BrokenLog("does not follow the one before: lines were removed, added or moved")
        yield start, len(line), entry
        start, previous = start + len(line), entry["hash"]


def _checked_entry(line: bytes) -> Entry | None:
    """The hash refuses a key that was added twice like any other edit, so a whole log can have the faster parser."""
    own = sha256(b"{" + line[HASHED_FROM:].rstrip(b"\r\n"))
    try:
        return from_json(line) if line.startswith(b'%b%b",' % (OPENING, own.encode())) else None
    except ValueError:
        return None


class AuditLog:
    """Any number of processes may share one. Call `last_call` first, which finds the chain's end."""

    def __init__(self, path: PathLike) -> None:
        self.path = Path(path).resolve()
        self.folder = self.path.with_name(f".{self.path.name}.simlab")
        """Locks, and an index that is rebuilt if it is missing or does not fit the log."""
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            if not self.path.exists():
                self.path.touch(0o600)
                _sync_folder(self.path.parent)
            if not self.path.is_file() or not os.access(self.path, os.R_OK | os.W_OK):
                raise BadInput(f"the audit log {path} is not a file that you may read and write")
            self.folder.mkdir(exist_ok=True)
        except OSError as error:
            raise BadInput(f"cannot keep the audit log at {path}: {error.strerror}") from None
        self._lock = FileLock(self.folder / "log.lock")
        self._end, self._head = 0, GENESIS

    def last_call(self, contract_digest: str) -> Entry | None:
        """The newest line of the newest action on this contract that went as far as a call."""
        with self._lock, self.path.open("rb") as file:
            try:
                start = self._look_up(file, contract_digest)
            except sqlite3.DatabaseError:
                (self.folder / "index").unlink(missing_ok=True)
                start = self._look_up(file, contract_digest)
            if start is None:
                return None
            file.seek(start)
            if _checked_entry(line := file.readline(MAX_LINE_BYTES)) is None:
                raise self._broken("was altered")
            return load_json(line, f"a line of {self.path}")

    def append(self, entry: Entry, sync: bool = True) -> None:
        with self._lock, self.path.open("r+b") as file:
            for _ in self._unread(file):
                pass
            if (torn := file.seek(0, os.SEEK_END) - self._end) < 0:
                raise self._broken("was removed")
            if torn:
                file.truncate(self._end)
                entry = entry | {"torn_bytes": torn}
            file.seek(max(self._end - 1, 0))
            missing_newline = b"" if file.read(1) in (b"", b"\n") else b"\n"
            line, own = chained_line(entry, self._head)
            file.write(missing_newline + line)
            file.flush()
            if sync:
                os.fsync(file.fileno())
            self._end, self._head = file.tell(), own

    def _look_up(self, file: BinaryIO, contract_digest: str) -> int | None:
        """Index the lines added since last time. Those with no call behind them share one row."""
        with closing(sqlite3.connect(self.folder / "index")) as index:
            index.execute("create table if not exists newest (start integer primary key, contract text unique, hash)")
            self._end, self._head = 0, GENESIS
            if last := index.execute("select start, hash from newest order by start desc limit 1").fetchone():
                file.seek(last[0])
                if (_checked_entry(file.readline(MAX_LINE_BYTES)) or {}).get("hash") == last[1]:
                    self._end, self._head = file.tell(), last[1]
                else:
                    index.execute("delete from newest")
            indexed = self._end
            rows = (
                (start, entry["contract_digest"] if entry["attempt"] else "", entry["hash"])
                for start, entry in self._unread(file)
            )
            index.executemany("insert or replace into newest values (?, ?, ?)", rows)
            found = index.execute("select start from newest where contract = ?", [contract_digest]).fetchone()
            if self._end - indexed > UNINDEXED_BYTES:
                index.commit()
        return found[0] if found else None

    def _unread(self, file: BinaryIO) -> Iterator[tuple[int, Entry]]:
        file.seek(self._end)
        if file.read(1) != b"\n":  # which another process adds to a last line that lacks it
            file.seek(self._end)
        try:
            for start, size, entry in _entries(file, self._head):
                self._end, self._head = start + size, entry["hash"]
                yield start, entry
        except BrokenLog as error:
            raise self._broken(str(error)) from None

    def _broken(self, cause: str) -> BrokenLog:
        return BrokenLog(f"{self.path}: a line {cause}; see `simlab check-audit`, and move the log aside to start anew")


def _sync_folder(folder: Path) -> None:
    if os.name == "posix":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
