"""The record of every run and candidate, in SQLite. Its transactions hold the budget, across threads and processes."""

import json
import secrets
import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from threading import RLock
from typing import Any, NamedTuple

import numpy as np

from simlab.arrays import Floats
from simlab.envs.assets import Assets
from simlab.errors import BadInput
from simlab.files import writing

VERSION = 2
FILE = "ledger.sqlite3"
MAX_OPEN_RUNS = 100

SCHEMA = """
CREATE TABLE IF NOT EXISTS runs (
    id TEXT PRIMARY KEY, problem TEXT, spec TEXT, secret TEXT, broken_by TEXT, budget INTEGER,
    state TEXT DEFAULT 'open', frozen BLOB, earlier_submissions INTEGER, test_secret TEXT);
CREATE TABLE IF NOT EXISTS assets (name TEXT PRIMARY KEY, content BLOB);
CREATE TABLE IF NOT EXISTS candidates (
    run TEXT, number INTEGER, round INTEGER, source TEXT, parameters BLOB, failures INTEGER, cost REAL, metrics TEXT,
    PRIMARY KEY (run, number));
CREATE TABLE IF NOT EXISTS notes (run TEXT, name TEXT, content TEXT, PRIMARY KEY (run, name));
CREATE INDEX IF NOT EXISTS ranked ON candidates (run, failures, cost, number) WHERE cost IS NOT NULL;
"""


class RunRow(NamedTuple):
    id: str
    problem: str
    """The same for all runs of one task and config."""
    spec: str
    """With no held-out seeds, if those are to be drawn."""
    secret: str
    """Draws a hidden truth. In a run from version 1, the held-out seeds too."""
    broken_by: str | None
    budget: int
    state: str = "open"
    """Then "frozen" and "submitted", or "closed"."""
    frozen: bytes | None = None
    earlier_submissions: int | None = None
    test_secret: str | None = None
    """Draws the held-out seeds. It is made when the parameters are frozen."""

    @property
    def draws_test(self) -> bool:
        return not json.loads(self.spec)["held_out_seeds"]


class Tried(NamedTuple):
    number: int
    """From 1."""
    round: int
    source: str
    parameters: Floats
    failures: int | None
    """None, like the rest, if the server stopped while it was being evaluated."""
    cost: float | None
    metrics: dict[str, float | None]


class Ledger:
    def __init__(self, folder: Path) -> None:
        with writing(f"the ledger in {folder}", "choose another --state"):
            folder.mkdir(0o700, parents=True, exist_ok=True)
        self._path, self._lock = folder / FILE, RLock()
        with self._explained():
            self._db = sqlite3.connect(self._path, timeout=30, isolation_level=None, check_same_thread=False)
            if self._db.execute("PRAGMA user_version").fetchone()[0] > VERSION:
                raise BadInput(f"the ledger {self._path} is of a newer simlab; upgrade, or choose another --state")
            self._db.executescript(f"PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; {SCHEMA}")
        with self._transaction() as db:
            if db.execute("PRAGMA user_version").fetchone()[0] == 1:
                db.execute("ALTER TABLE runs ADD COLUMN test_secret TEXT")
            db.execute(f"PRAGMA user_version = {VERSION}")

    def take_over(self, folder: Path, broken_by: str) -> None:
        """Copy the runs that this ledger lacks from the one in another folder, and unseal those that are still open."""
        other = Ledger(folder)
        with closing(other._db), self._transaction() as db:
            for run in map(RunRow._make, other._rows("SELECT * FROM runs ORDER BY rowid")):
                row = run._replace(broken_by=run.broken_by or (broken_by if run.state != "submitted" else None))
                if db.execute("INSERT OR IGNORE INTO runs VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", row).rowcount:
                    tried = other._rows("SELECT * FROM candidates WHERE run = ?", run.id)
                    db.executemany("INSERT INTO candidates VALUES (?, ?, ?, ?, ?, ?, ?, ?)", tried)
            db.executemany("INSERT OR IGNORE INTO assets VALUES (?, ?)", other._rows("SELECT * FROM assets"))

    def add_run(self, run: RunRow, assets: Assets) -> None:
        with self._transaction() as db:
            opened = db.execute("SELECT id FROM runs WHERE state = 'open' ORDER BY rowid").fetchall()
            if len(opened) >= MAX_OPEN_RUNS:
                advice = f"submit or close one (the oldest is {opened[0][0]})"
                raise BadInput(f"{MAX_OPEN_RUNS} runs are open, which is the limit; {advice}")
            db.execute("INSERT INTO runs VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", run)
            db.executemany("INSERT OR IGNORE INTO assets VALUES (?, ?)", assets.items())

    def run(self, run: str) -> RunRow:
        for row in self._rows("SELECT * FROM runs WHERE id = ?", run):
            return RunRow(*row)
        raise BadInput(f"there is no run {run!r:.60}; start_run makes one")

    def assets(self, names: Sequence[object]) -> Assets:
        return dict(
            self._rows("SELECT * FROM assets WHERE name IN (SELECT value FROM json_each(?))", json.dumps(names))
        )

    def add_notes(self, run: str, notes: Mapping[str, object]) -> None:
        """JSON values, by name. The first of a name stays."""
        with self._transaction() as db:
            _require_open(run, self.run(run).state)
            rows = [(run, name, json.dumps(value)) for name, value in notes.items()]
            db.executemany("INSERT OR IGNORE INTO notes VALUES (?, ?, ?)", rows)

    def note(self, run: str, name: str) -> Any:
        rows = self._rows("SELECT content FROM notes WHERE run = ? AND name = ?", run, name)
        return json.loads(rows[0][0]) if rows else None

    def earlier_runs(self, run: RunRow) -> int:
        query = "SELECT count(*) FROM runs WHERE problem = ? AND rowid < (SELECT rowid FROM runs WHERE id = ?)"
        return self._rows(query, run.problem, run.id)[0][0]

    def spent(self, run: str) -> int:
        return self._rows("SELECT count(*) FROM candidates WHERE run = ?", run)[0][0]

    def check_room(self, run: str, count: int) -> None:
        row = self.run(run)
        _require_open(run, row.state)
        if count > (left := row.budget - self.spent(run)):
            advice = "ask for no more than that" if left else "submit the best"
            raise BadInput(f"over the budget: {left} of {row.budget} candidates are left; {advice}")

    def break_seals(self, reason: str, only_drawn: bool = False) -> None:
        """Of every run that is still open, or only of those whose held-out seeds exist already."""
        chosen = "state = 'open' AND json_array_length(spec, '$.held_out_seeds') >= ?"
        self._rows(f"UPDATE runs SET broken_by = coalesce(broken_by, ?) WHERE {chosen}", reason, only_drawn)

    def charge(self, run: str, source: str, candidates: Floats) -> range:
        """Enter candidates before they are evaluated, all or none. Returns their numbers."""
        with self._transaction() as db:
            self.check_room(run, len(candidates))
            last = db.execute("SELECT coalesce(max(number), 0) FROM candidates WHERE run = ?", [run]).fetchone()[0]
            numbers = range(last + 1, last + 1 + len(candidates))
            rows = [
                (run, number, last + 1, source, one.tobytes()) for number, one in zip(numbers, candidates, strict=True)
            ]
            db.executemany("INSERT INTO candidates VALUES (?, ?, ?, ?, ?, NULL, NULL, '{}')", rows)
        return numbers

    def refund(self, run: str, numbers: range) -> None:
        """For candidates of which nothing was learnt."""
        self._rows("DELETE FROM candidates WHERE run = ? AND number BETWEEN ? AND ?", run, numbers[0], numbers[-1])

    def record(self, run: str, tried: Sequence[Tried], reasons: Sequence[Mapping[str, int]]) -> None:
        """`reasons` counts each candidate's failures by their reason."""
        rows = [(one.failures, one.cost, json.dumps(one.metrics), run, one.number) for one in tried]
        notes = [
            (run, f"reasons {one.number}", json.dumps(own)) for one, own in zip(tried, reasons, strict=True) if own
        ]
        with self._transaction() as db:
            db.executemany(
                "UPDATE candidates SET failures = ?, cost = ?, metrics = ? WHERE run = ? AND number = ?", rows
            )
            db.executemany("INSERT OR REPLACE INTO notes VALUES (?, ?, ?)", notes)

    def reasons(self, run: str, number: int) -> dict[str, int] | None:
        return self.note(run, f"reasons {number}")

    def tried(self, run: str, number: int | None = None) -> list[Tried]:
        return self._tried("AND number = coalesce(?, number) ORDER BY number", run, number)

    def best(self, run: str) -> Tried | None:
        return next(iter(self._tried("AND cost IS NOT NULL ORDER BY failures, cost, number LIMIT 1", run)), None)

    def freeze(self, run: RunRow, parameters: Floats) -> RunRow:
        """Once only. A submission that was cut short may be finished with the same parameters."""
        with self._transaction() as db:
            state, frozen = db.execute("SELECT state, frozen FROM runs WHERE id = ?", [run.id]).fetchone()
            if (state, frozen) != ("frozen", parameters.tobytes()):
                _require_open(run.id, state)
                earlier = "(SELECT count(*) FROM runs WHERE problem = ? AND frozen IS NOT NULL)"
                changes = f"state = 'frozen', frozen = ?, test_secret = ?, earlier_submissions = {earlier}"
                values = [parameters.tobytes(), secrets.token_hex(32), run.problem, run.id]
                db.execute(f"UPDATE runs SET {changes} WHERE id = ?", values)
        return self.run(run.id)

    def end(self, run: str, before: str, after: str) -> None:
        with self._transaction() as db:
            if not db.execute("UPDATE runs SET state = ? WHERE id = ? AND state = ?", [after, run, before]).rowcount:
                raise BadInput(f"run {run} is no longer {before}")

    def _tried(self, clause: str, *values: object) -> list[Tried]:
        rows = self._rows(f"SELECT * FROM candidates WHERE run = ? {clause}", *values)
        return [Tried(*row[1:4], np.frombuffer(row[4]), *row[5:7], json.loads(row[7])) for row in rows]  # type: ignore[call-arg]

    def _rows(self, query: str, *values: object) -> list[Any]:
        with self._lock, self._explained():
            return self._db.execute(query, values).fetchall()

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        with self._lock, self._explained(), self._db:
            self._db.execute("BEGIN IMMEDIATE")
            yield self._db

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OverflowError, UnicodeError) as error:
            raise BadInput(f"the ledger {self._path} cannot be used for that: {error}") from None


def _require_open(run: str, state: str) -> None:
    if state == "frozen":
        raise BadInput(f"run {run} was already submitted, but that was cut short; submit with no parameters to finish")
    if state != "open":
        raise BadInput(f"run {run} was already {state}, and that is final; start_run makes a new one")
