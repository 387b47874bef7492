"""One action at a time on a target, across processes."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import ExitStack, asynccontextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from simlab.actions.canonical import digest
from simlab.actions.contract import Contract
from simlab.files import state_folder

RETRY_SECONDS = 0.02


@asynccontextmanager
async def turn_on_target(contract: Contract, log_folder: Path) -> AsyncIterator[None]:
    """Waits for this user's other actions, whatever their log, and for anyone's that share this log.

    Resources in one location count as one target, since a contract that names none may drive any of them.
    """
    target = contract.target
    name = digest([target.type.casefold(), (target.location or target.resource or "").casefold()])
    with ExitStack() as held:
        for folder in (state_folder() / "targets", log_folder):
            folder.mkdir(parents=True, exist_ok=True)
            lock = FileLock(folder / f"{name}.lock", blocking=False)
            if not _take(lock, held):
                logging.getLogger(__name__).warning("Waiting for another action on this target to end.")
                while not _take(lock, held):
                    await asyncio.sleep(RETRY_SECONDS)
        yield


def _take(lock: FileLock, held: ExitStack) -> bool:
    try:
        held.enter_context(lock)
    except Timeout:
        return False
    return True
