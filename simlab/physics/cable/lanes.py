"""Working memory in which eight cables lie side by side, so that a loop over them becomes vector instructions.

A `Cell` is one cable's view of one row. A value of several components takes that many slots of the row, and
each slot holds a number for every lane. LLVM vectorises a loop over lanes only if it can tell how far apart
its loads and stores are. So keep every function inline, call no library function such as `sin` in such a
loop, select with `wp.where` instead of branching, and touch only rows that lie a fixed distance apart.
"""

from collections.abc import Callable

import warp as wp

LANES = 8
F, Vec, Mat, Quat = wp.float64, wp.vec3d, wp.mat33d, wp.quatd

COMPILER_FLAGS = " ".join(
    [
        "-march=native",
        "-mllvm=-inline-threshold=9000",
        "-mllvm=-inline-cold-callsite-threshold=3000",
        # Warp writes one operation a statement, so a multiplication and an addition fuse only across statements.
        "-ffp-contract=fast",
        # By default LLVM gives up proving that nothing else points into a `Stack`, and then does not vectorise.
        "-mllvm=-capture-tracking-max-uses-to-explore=100000",
    ]
)

STACK_SLOTS = 56
Stack = wp.types.vector(STACK_SLOTS * LANES, F)
"""One row in a thread's own stack, which the compiler knows to be apart from all other memory."""


@wp.struct
class Cell:
    address: wp.uint64
    offset: int


@wp.func_native(f"#ifdef __CUDA_ARCH__\nreturn 1;\n#else\nreturn {LANES};\n#endif\n")
def lanes_per_thread() -> int:
    """A CPU thread runs all the lanes. On a GPU, each lane has its own thread."""


@wp.func_native("return (wp::uint64)row.c;")
def address_of(row: wp.ref[Stack]) -> wp.uint64: ...


@wp.func_native("return ((double*)address)[index];")
def _load(address: wp.uint64, index: int) -> F: ...


@wp.func_native("((double*)address)[index] = value;")
def _store(address: wp.uint64, index: int, value: F) -> None: ...


@wp.func(inline=True)
def in_lane(first: Cell, lane: int) -> Cell:
    return Cell(first.address, first.offset + lane)


def in_every_lane(step: Callable[[Cell, Cell], None]) -> wp.Function:
    """Turn a function of one cable's cells into one that takes the first lane's, and runs in all of them."""
    one_lane = wp.func(step, inline=True)

    def run(cable: Cell, link: Cell) -> None:
        lane = int(0)
        while lane < lanes_per_thread():  # LLVM cannot count a Warp `range` whose end is not a literal
            one_lane(in_lane(cable, lane), in_lane(link, lane))
            lane += 1

    return wp.func(run, name=f"{step.__name__}_in_every_lane", inline=True)


@wp.func(inline=True)
def number(at: Cell, slot: int) -> F:
    return _load(at.address, at.offset + slot * LANES)


@wp.func(inline=True)
def put_number(at: Cell, slot: int, value: F) -> None:
    _store(at.address, at.offset + slot * LANES, value)


@wp.func(inline=True)
def vec(at: Cell, slot: int) -> Vec:
    return Vec(number(at, slot), number(at, slot + 1), number(at, slot + 2))


@wp.func(inline=True)
def put_vec(at: Cell, slot: int, value: Vec) -> None:
    for component in range(3):
        put_number(at, slot + component, value[component])


@wp.func(inline=True)
def quat(at: Cell, slot: int) -> Quat:
    return Quat(vec(at, slot), number(at, slot + 3))


@wp.func(inline=True)
def put_quat(at: Cell, slot: int, value: Quat) -> None:
    for component in range(4):
        put_number(at, slot + component, value[component])


@wp.func(inline=True)
def mat(at: Cell, slot: int) -> Mat:
    return wp.matrix_from_rows(vec(at, slot), vec(at, slot + 3), vec(at, slot + 6))


@wp.func(inline=True)
def put_mat(at: Cell, slot: int, value: Mat) -> None:
    for row in range(3):
        put_vec(at, slot + 3 * row, value[row])


@wp.func(inline=True)
def symmetric(at: Cell, slot: int) -> Mat:
    """A symmetric matrix takes six slots: its diagonal, then the rest."""
    on, off = vec(at, slot), vec(at, slot + 3)
    return Mat(on[0], off[0], off[1], off[0], on[1], off[2], off[1], off[2], on[2])


@wp.func(inline=True)
def put_symmetric(at: Cell, slot: int, value: Mat) -> None:
    put_vec(at, slot, wp.get_diag(value))
    put_vec(at, slot + 3, Vec(value[0, 1], value[0, 2], value[1, 2]))
