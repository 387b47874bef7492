"""Held-out seeds and hidden truths that follow from a secret, and what a pack says of that."""

import hmac
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from pydantic import Field

from simlab.validation import StrictModel

if TYPE_CHECKING:
    from simlab.tuning.evidence import SearchHistory
    from simlab.tuning.problem import Problem

HELD_OUT, TRUTH = "held out", "truth"
FIRST_STATE = ".sealed"
"""Where in its output folder the first release kept a ledger."""
SEED_BITS = 53
"""Too many to search, and few enough for any JSON reader."""


class Seal(StrictModel):
    secret: str = Field(pattern="^[0-9a-f]{64}$")
    """The held-out seeds follow from it."""
    truth_secret: str | None = Field(None, pattern="^[0-9a-f]{64}$")
    """A hidden truth follows from this one, which had to exist before the search. If None, from `secret`."""
    broken_by: str | None = Field(min_length=1)
    """Why the caller could know the held-out cases; None if it could not."""
    budget: int
    earlier_runs: int
    """Of the same task and config on the same ledger."""
    earlier_submissions: int

    def labels(self) -> list[str]:
        state = f"This test was not sealed: {self.broken_by}" if self.broken_by else "Sealed test: drawn from a secret"
        return [f"{state}. Earlier submissions of this problem: {self.earlier_submissions}"]


def secret_seeds(secret: str, purpose: str, count: int) -> list[int]:
    digests = (hmac.digest(bytes.fromhex(secret), f"{purpose} {index}".encode(), "sha256") for index in range(count))
    return [int.from_bytes(digest) >> (256 - SEED_BITS) for digest in digests]


def seal_faults(problem: "Problem[Any]", history: "SearchHistory") -> Iterator[str]:
    """Whether the server kept its secret is on its own word. That the seeds follow from the secret is not."""
    seal, spec = history.seal, problem.spec
    if seal and history.candidates > seal.budget:
        yield f"{history.candidates} candidates are over the budget of {seal.budget}"
    if seal and seal.broken_by is None:
        drawn = spec.held_out_seeds == secret_seeds(seal.secret, HELD_OUT, len(spec.held_out_seeds))
        truth = secret_seeds(seal.truth_secret or seal.secret, TRUTH, 1)
        hidden = not problem.hides_truth or spec.training_seeds == truth
        if cause := problem.leakage() if drawn and hidden else "the seeds do not follow from the secret":
            yield f"it says that the test was sealed, but {cause}"
