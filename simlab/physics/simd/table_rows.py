"""Copies between lanes and a table that has a row for each world.

`load_rows(table, rows, lanes, places)` and `store_rows` take each world's row from the lane `rows`, and pass over
a world whose row is negative. `places` lists the lane of each column, or is that of the first.
"""

import warp as wp
from warp.experimental.build import add_builtin

from simlab.physics.simd.lanes import F, Lane, define

define("""
typedef wp::array_t<double> Table;
typedef wp::array_t<Lane> Lanes;
LANE_FUNCTION int place(int first, int column) { return first + column; }
LANE_FUNCTION int place(const wp::array_t<int>& places, int column) { return places.data[column]; }
LANE_FUNCTION double* row_of(const Table& table, double row) { return table.data + (long long)row * table.shape[1]; }

#ifdef EIGHT_LANES
// A whole group goes four columns at a time: each of four vectors holds those of world i, and then of world i + 4.
typedef double Half __attribute__((vector_size(32), aligned(8)));
#define SHUFFLE __builtin_shufflevector
LANE_FUNCTION void transpose_halves(V* v) {
    V a = SHUFFLE(v[0], v[1], 0, 8, 2, 10, 4, 12, 6, 14), b = SHUFFLE(v[0], v[1], 1, 9, 3, 11, 5, 13, 7, 15);
    V c = SHUFFLE(v[2], v[3], 0, 8, 2, 10, 4, 12, 6, 14), d = SHUFFLE(v[2], v[3], 1, 9, 3, 11, 5, 13, 7, 15);
    v[0] = SHUFFLE(a, c, 0, 1, 8, 9, 4, 5, 12, 13), v[2] = SHUFFLE(a, c, 2, 3, 10, 11, 6, 7, 14, 15);
    v[1] = SHUFFLE(b, d, 0, 1, 8, 9, 4, 5, 12, 13), v[3] = SHUFFLE(b, d, 2, 3, 10, 11, 6, 7, 14, 15);
}
template <class Copy> LANE_FUNCTION bool copy_blocks(const Table& table, V rows, Copy copy) {
    const int columns = table.shape[1];
    if (columns < 4 || ANY(rows < 0)) return false;
    double* row[8];
    for (int i = 0; i < 8; ++i) row[i] = row_of(table, rows[i]);
    for (int next = 0; next < columns; next += 4) {
        const int n = wp::min(next, columns - 4);  // The last block may overlap the one before.
        for (int i = 0; i < 8; ++i) __builtin_prefetch(row[i] + columns + n);  // for the next step
        copy(row, n);
    }
    return true;
}
#endif

template <class Places> LANE_FUNCTION void load_rows(Table table, Lane rows, Lanes lanes, Places places) {
#ifdef EIGHT_LANES
    if (copy_blocks(table, rows.v, [&](double** row, int n) {
        V v[4];
        for (int i = 0; i < 4; ++i)
            v[i] = SHUFFLE(*(Half*)(row[i] + n), *(Half*)(row[i + 4] + n), 0, 1, 2, 3, 4, 5, 6, 7);
        transpose_halves(v);
        for (int i = 0; i < 4; ++i) lanes.data[place(places, n + i)].v = v[i];
    })) return;
#endif
    for (int i = 0; i < width_(); ++i) if (ELEMENT(rows.v, i) >= 0) {
        const double* row = row_of(table, ELEMENT(rows.v, i));
        ONE_BY_ONE for (int n = 0; n < table.shape[1]; ++n) ((double*)(lanes.data + place(places, n)))[i] = row[n];
    }
}

// Adding zero drops a zero's sign, which may depend on the other lanes.
template <class Places> LANE_FUNCTION void store_rows(Table table, Lane rows, Lanes lanes, Places places) {
#ifdef EIGHT_LANES
    if (copy_blocks(table, rows.v, [&](double** row, int n) {
        V v[4];
        for (int i = 0; i < 4; ++i) v[i] = lanes.data[place(places, n + i)].v + 0.0;
        transpose_halves(v);
        for (int i = 0; i < 4; ++i) *(Half*)(row[i] + n) = SHUFFLE(v[i], v[i], 0, 1, 2, 3);
        for (int i = 0; i < 4; ++i) *(Half*)(row[i + 4] + n) = SHUFFLE(v[i], v[i], 4, 5, 6, 7);
    })) return;
#endif
    for (int i = 0; i < width_(); ++i) if (ELEMENT(rows.v, i) >= 0) {
        double* row = row_of(table, ELEMENT(rows.v, i));
        ONE_BY_ONE for (int n = 0; n < table.shape[1]; ++n)
            row[n] = ((double*)(lanes.data + place(places, n)))[i] + 0.0;
    }
}
""")


def _copier(name: str) -> wp.Function:
    for places in (int, wp.array[int]):
        signature = {"table": wp.array2d[F], "rows": Lane, "lanes": wp.array[Lane], "places": places}
        copier = add_builtin(f"lane_{name}", signature, None, native_name=f"lanes::{name}")
    return copier


load_rows, store_rows = _copier("load_rows"), _copier("store_rows")
