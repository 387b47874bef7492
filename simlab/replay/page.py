"""Data into a self-contained page, and back out of it."""

import json
from functools import cache
from importlib.resources import files
from typing import TYPE_CHECKING, NoReturn

from simlab.errors import BadInput
from simlab.hashing import sha256
from simlab.replay.data import VERSION
from simlab.replay.room import Json, as_text

if TYPE_CHECKING:
    from jinja2 import Environment

DATA_OPENS = '<script type="application/json" id="page-data">'
DATA_CLOSES = "</script>"
RELEASED_VIEWERS = {
    "b0c57041df59c453238936299924af78d452d9ad5e0e72f2e746d2347b900d46": 1,
    "376658ab9dd48a741f455c335338194f57e189ac7e0a745723f4936dcfceedec": 2,
    "6c291c4483a8d2bcabcf719c643a4ce64aa915e989eb4f3b11b0914588bbd5ae": 2,
}
"""The SHA-256 of each, with the version of the data that it shows. Packs hold them, so none is ever removed."""


def render_replay(data: Json) -> str:
    """The page that shows `data`, which comes from `replay_data`. The same data gives the same bytes."""
    return render_page("replay.html", data)


def render_page(template: str, data: Json) -> str:
    """A template that extends `base.html`, with `data` embedded for its scripts."""
    return _templates().get_template(template).render(data=data, data_block=DATA_OPENS + as_text(data) + DATA_CLOSES)


def viewer_version(markup: str) -> int | None:
    """The version of the data that belongs in this markup, if it is a replay's in this simlab or an earlier release."""
    return RELEASED_VIEWERS.get(sha256(markup.encode())) or (
        VERSION if markup == split_page(render_replay({}))[0] else None
    )


def embedded_data(html: str) -> Json:
    return split_page(html)[1]


def split_page(html: str) -> tuple[str, Json]:
    """The markup and the data of a page, which may come from anyone. Takes linear time."""
    if (blocks := html.count(DATA_OPENS)) != 1:
        raise BadInput(f"the page must hold exactly one block of data, not {blocks}")
    start = html.index(DATA_OPENS) + len(DATA_OPENS)
    end = html.find("<", start)
    if end < 0 or not html.startswith(DATA_CLOSES, end):
        raise BadInput("the page's data is cut short or holds markup")
    try:
        data = json.loads(html[start:end], parse_constant=_refuse_constant)
    except RecursionError:
        raise BadInput("the page's data is nested too deeply") from None
    except ValueError as error:
        raise BadInput(f"the page's data is not valid JSON: {error}") from None
    if not isinstance(data, dict):
        raise BadInput("the page's data must be a JSON object")
    return html[:start] + html[end:], data


def _refuse_constant(name: str) -> NoReturn:
    raise ValueError(f"it holds {name}")


@cache
def _templates() -> "Environment":
    import jinja2  # here, so that checking a page does not pay for the import

    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("simlab.replay"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    templates.globals["inline"] = _inline
    return templates


def _inline(*paths: str) -> str:
    return "\n".join(files("simlab.replay").joinpath(path).read_text(encoding="utf-8") for path in paths)
