"""How large a recording may be, and how far a compressed one may unpack."""

from simlab.errors import BadInput

MAX_VALUE_BYTES = 4 * 2**30
MAX_EXPANSION, ALWAYS_UNPACKED = 200, 256 * 2**20
"""A file may unpack to this many times its size, or to this many bytes if that is more."""


def check_values(size: int) -> None:
    """Refuse values that would take this many bytes of memory."""
    if size > MAX_VALUE_BYTES:
        raise BadInput(f"its values take more than the limit of {MAX_VALUE_BYTES / 2**30:g} GiB; split the recording")


class Allowance:
    """Counts the bytes that one file unpacks to, and refuses the file once they pass its limit."""

    def __init__(self, file_size: int) -> None:
        self.limit, self.used = max(ALWAYS_UNPACKED, MAX_EXPANSION * file_size), 0

    def spend(self, size: int) -> None:
        self.used += size
        if self.used > self.limit:
            raise self.exceeded()

    def spend_on_values(self, size: int) -> None:
        """For bytes that stay in memory."""
        self.spend(size)
        check_values(self.used)

    def exceeded(self) -> BadInput:
        return BadInput(
            f"it unpacks to more than the limit of {self.limit / 2**20:.0f} MiB (the larger of {MAX_EXPANSION} times "
            f"its size and {ALWAYS_UNPACKED // 2**20} MiB); if you trust it, save it again without compression"
        )
