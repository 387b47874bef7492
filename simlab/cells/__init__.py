"""Runs Python a cell at a time, in a namespace that outlives the cells. It knows no engine, and is no sandbox."""

import ast
import io
import linecache
import sys
import threading
import traceback
from collections import deque
from itertools import count
from types import CodeType, ModuleType
from typing import Any, NamedTuple

from simlab.cells.kernels import forget_kernels, set_broken_kernels_apart
from simlab.cells.output import Printed, capturing, sendable
from simlab.cells.values import NotPlain, encode, summary
from simlab.errors import BadInput

MAX_CODE = 65_536
"""Characters."""
MAX_MESSAGE = 4096
SOURCES_KEPT = 64
FRAMES_SHOWN = 8

_FILE_PREFIX = "<cell "
_RESULT_SET = "__result_set__"
_workspaces, _cells = count(1), count(1)


class CellFailed(Exception):
    """A cell raised. The text has the type, message and line, the cells' frames and what was printed."""


class Unencodable(Exception):
    """A cell ran to its end, and its effects stay, but its `result` cannot be sent."""


class CodeCell(NamedTuple):
    file: str
    code: str
    statements: CodeType
    last_expression: CodeType | None


class CellWorkspace:
    """Runs one cell at a time. The caller may bind names in `names`, also while a cell runs."""

    def __init__(self) -> None:
        self._name = f"simlab_cells_{next(_workspaces)}"
        sys.modules[self._name] = module = ModuleType(self._name)  # dataclasses, pickle and Warp look for it there
        self.names: dict[str, Any] = vars(module)
        self._blank = dict(self.names)
        self._files: deque[str] = deque()

    def compile(self, code: str) -> CodeCell:
        """Runs and changes nothing."""
        if len(code) > MAX_CODE:
            raise BadInput(f"the code has {len(code):,} characters, and the limit is {MAX_CODE:,}; split it into cells")
        file = f"{_FILE_PREFIX}{next(_cells)}>"
        try:
            tree, last = ast.parse(code, file), None
            if tree.body and isinstance(final := tree.body[-1], ast.Expr):
                last = compile(ast.Expression(final.value), file, "eval", dont_inherit=True)
                tree.body.pop()
            if "result" in code:
                tree = _MarkResult().visit(tree)
            return CodeCell(file, code, compile(tree, file, "exec", dont_inherit=True), last)
        except SyntaxError as error:
            raise BadInput(f"{type(error).__name__} at line {error.lineno or 1}: {error.msg}; nothing ran") from None
        except (ValueError, RecursionError, MemoryError) as error:
            raise BadInput(f"the code cannot be compiled: {error or 'it is nested too deeply'}; nothing ran") from None

    def run(self, cell: CodeCell) -> dict[str, Any]:
        """Returns `result` or `result_repr`, `stdout` and `truncated`. Raises CellFailed or Unencodable."""
        self._keep_source(cell)
        earlier = self.names.get("result")
        with capturing() as printed:
            try:
                exec(cell.statements, self.names)
                value = eval(cell.last_expression, self.names) if cell.last_expression else None
            except BaseException as error:
                if isinstance(error, KeyboardInterrupt) and threading.current_thread() is threading.main_thread():
                    raise  # the user's Ctrl-C, which is meant for the program
                raise CellFailed(_report(error, cell) + _printed_part(printed)) from None
            finally:
                assigned = self.names.pop(_RESULT_SET, False)
                set_broken_kernels_apart(self._name)
        explicit = "result" in self.names and (assigned or self.names["result"] is not earlier)
        if explicit:
            value = self.names["result"]
        if value is not None:
            self.names["_"] = value
        return _reply(value, explicit, printed) | {"stdout": printed.text, "truncated": printed.truncated}

    def variables(self) -> list[str]:
        return sorted(name for name in self.names if type(name) is str and not name.startswith("_"))

    def clear(self) -> None:
        """Forget every name, the caller's too. `names` stays the same dict."""
        self.names.clear()
        self.names.update(self._blank)
        forget_kernels(self._name)
        while self._files:
            linecache.cache.pop(self._files.pop(), None)

    def close(self) -> None:
        self.clear()
        sys.modules.pop(self._name, None)

    def _keep_source(self, cell: CodeCell) -> None:
        """Where Warp, inspect and traceback read it. With no mtime, linecache does not look for the file."""
        lines = io.StringIO(f"{cell.code}\n", newline=None).readlines()
        linecache.cache[cell.file] = len(cell.code), None, lines, cell.file
        self._files.append(cell.file)
        if len(self._files) > SOURCES_KEPT:
            linecache.cache.pop(self._files.popleft(), None)


class _MarkResult(ast.NodeTransformer):
    """Follows each assignment to the global `result` with a mark, since it may assign the object already there."""

    def visit(self, node: ast.AST) -> Any:
        if isinstance(node, ast.expr | ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            return node
        if not isinstance(node, ast.Assign | ast.AugAssign | ast.AnnAssign):
            return self.generic_visit(node)
        stored = (one.id for one in ast.walk(node) if isinstance(one, ast.Name) and isinstance(one.ctx, ast.Store))
        if node.value is None or "result" not in stored:
            return node
        mark = ast.Assign([ast.Name(_RESULT_SET, ast.Store())], ast.Constant(True))
        return [node, ast.fix_missing_locations(ast.copy_location(mark, node))]


def _reply(value: object, explicit: bool, printed: Printed) -> dict[str, Any]:
    try:
        return {"result": encode(value)}
    except NotPlain as reason:
        if not explicit:
            return {"result_repr": summary(value)}
        raise Unencodable(
            f"The cell ran and its effects stay, so do not repeat it. But `result`, {summary(value)}, cannot be sent: "
            f"{reason}. It is kept as `_`; ask for a part of it, as plain data.{_printed_part(printed)}"
        ) from None


def _report(error: BaseException, cell: CodeCell) -> str:
    places = [(frame.f_code, line) for frame, line in traceback.walk_tb(error.__traceback__)]
    places = [(code, line) for code, line in places if code.co_filename.startswith(_FILE_PREFIX)]
    own_line = next((line for code, line in reversed(places) if code.co_filename == cell.file), 1)
    try:
        message = str(error)[:MAX_MESSAGE]
    except Exception:
        message = "(its message cannot be shown)"
    frames = (
        f"  {code.co_filename}, line {line}, in {code.co_name}: "
        f"{linecache.getline(code.co_filename, line or 0).strip():.200}"
        for code, line in places[-FRAMES_SHOWN:]
    )
    return sendable("\n".join([f"{type(error).__name__} at line {own_line}: {message}", *frames]))


def _printed_part(printed: Printed) -> str:
    return f"\nPrinted{' (cut short)' * printed.truncated}:\n{printed.text}" if printed.text else ""
