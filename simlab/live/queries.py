"""Reads fields and contacts, filtered, a page at a time."""

from math import prod
from typing import Any

import numpy as np

from simlab.arrays import Ints
from simlab.errors import BadInput, unknown
from simlab.live.arguments import MAX_VALUES, Contacts, Page, Query
from simlab.live.simulation import Array, Owners, Simulation

FILTERS = {"world": "worlds", "body": "bodies", "shape": "shapes", "joint": "joints"}
NO_OWNER = -1
"""In Newton, the body of a fixed shape and the world of what all worlds share."""


def query(simulation: Simulation, request: Query) -> dict[str, Any]:
    root, field, fields = request.root, request.field, simulation.fields(request.root)
    if field is None:
        return {"root": root, "fields": fields}
    if field not in fields:
        raise unknown(f"{root} field", field, fields)
    array = simulation.read(root, field)
    rows = np.atleast_1d(array)
    if (width := prod(rows.shape[1:])) > MAX_VALUES:
        raise BadInput(f"one row of {field} has {width:,} values, and a query gives {MAX_VALUES:,}; read it in a cell")
    chosen = _filtered(simulation, request, field, len(rows), simulation.owners(root, field))
    page, place = _page(chosen, request.offset, min(request.limit, MAX_VALUES // max(width, 1)))
    about = {"root": root, "field": field, "shape": list(array.shape), "indices": page.tolist()}
    return about | {"values": _plain(rows[page])} | place


def contacts(simulation: Simulation, request: Contacts) -> dict[str, Any]:
    table = simulation.contact_table(request.refresh)
    owners = {"world": table.worlds, "body": table.bodies, "shape": table.shapes}
    page, place = _page(
        _filtered(simulation, request, "contacts", len(table.gaps), owners), request.offset, request.limit
    )
    columns = {
        "shapes": table.shapes,
        "bodies": table.bodies,
        "points": table.points,
        "normal": table.normals,
        "gap": table.gaps,
    }
    return place | {
        "contacts": [{name: _plain(column[row]) for name, column in columns.items()} for row in page],
        "count": len(table.gaps),
        "capacity": table.capacity,
        "possible_overflow": table.possible_overflow,
    }


def _filtered(simulation: Simulation, request: Page, what: str, count: int, owners: Owners) -> Ints:
    kept, counts = np.ones(count, bool), simulation.about()["counts"]
    for name, plural in FILTERS.items():
        if (ids := getattr(request, name, None)) is None:
            continue
        if name not in owners:
            raise BadInput(f"{what} cannot be filtered by {name}; its filters: {', '.join(owners) or 'none'}")
        for one in ids if isinstance(ids, list) else [ids]:
            if not NO_OWNER <= one < counts[plural]:
                raise BadInput(f"there is no {name} {one}: the model has {counts[plural]} {plural}, counted from 0")
        matches = np.isin(owners[name], ids)
        kept &= matches.any(axis=1) if matches.ndim > 1 else matches
    return np.flatnonzero(kept)


def _page(rows: Ints, offset: int, limit: int) -> tuple[Ints, dict[str, Any]]:
    end = offset + limit
    return rows[offset:end], {"matched": len(rows), "next_offset": end if end < len(rows) else None}


def _plain(array: Array) -> Any:
    """NaN and infinity become None."""
    return np.where(np.isfinite(array), array.astype(object), np.array(None)).tolist()
