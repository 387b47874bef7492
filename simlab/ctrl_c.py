"""Keeps Ctrl-C from showing a traceback in the `simlab` command, from the package's first import to the last line."""

import _thread
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import PurePath


def die_on_ctrl_c_if_command() -> None:
    """Before the work and after it, there is nothing to tidy. A program that only imports simlab keeps its own ways."""
    is_command = PurePath(sys.argv[0]).stem == "simlab" or sys.orig_argv[-len(sys.argv) - 1 :][:2] == ["-m", "simlab"]
    if is_command and signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)


@contextmanager
def dying_on_ctrl_c() -> Iterator[None]:
    """For a server on stdio. An exception could not end it, since it would wait for the thread that reads stdin."""
    usual = signal.getsignal(signal.SIGINT)
    signal.signal(signal.SIGINT, signal.SIG_DFL if usual is signal.default_int_handler else usual)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, usual)


@contextmanager
def delaying_ctrl_c() -> Iterator[None]:
    """Ctrl-C raises `KeyboardInterrupt` only after this short block, which it would leave half done."""
    is_main = threading.current_thread() is threading.main_thread()
    if not is_main or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        yield
        return
    pressed: list[int] = []
    signal.signal(signal.SIGINT, lambda number, _frame: pressed.append(number))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, signal.default_int_handler)
    if pressed:
        raise KeyboardInterrupt


@contextmanager
def raising_on_ctrl_c() -> Iterator[None]:
    """Ctrl-C raises `KeyboardInterrupt` from this block, even if a library swallows it or makes it another error."""
    if signal.getsignal(signal.SIGINT) != signal.SIG_DFL:
        yield
        return
    usual_hook = sys.unraisablehook

    def raise_again(ignored: "sys.UnraisableHookArgs") -> None:
        if ignored.exc_type is KeyboardInterrupt:  # it came during a finaliser
            threading.Timer(0.01, _thread.interrupt_main).start()
        else:
            usual_hook(ignored)

    sys.unraisablehook = raise_again
    signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        yield
    except Exception as error:
        cause: BaseException | None = error
        while isinstance(cause, Exception):
            cause = cause.__context__
        if isinstance(cause, KeyboardInterrupt):
            raise cause from None
        raise
    finally:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        sys.unraisablehook = usual_hook
