"""All that is particular to packs of format 1."""

from typing import TYPE_CHECKING, Any

from markupsafe import escape

from simlab.envs.config import FIRST_REVISION
from simlab.hashing import sha256

if TYPE_CHECKING:
    from simlab.packs.claim import Claim

CHAOTIC_TOLERANCE = 0.01
VIEWERS = {
    (False, False): "e7973e1401db3c906fb14545c8c3adc62173e9375d5a80a57bb63ecafb202ed7",
    (False, True): "03a1b900fc66b739f1b0b405436d14ac0709741d64a2845cfe614040461699ce",
    (True, False): "e021bf77900b7cfe787dc8739e990ffb9ab7da8802c14ba00fc29b75dc8f3cca",
    (True, True): "4deb08bd772225fdc49bd37c2fb25e6ca0e5bc40a2593f243d4e4bbe30758242",
}
"""By whether the page has labels, and whether it has episodes to play."""


def migrate(claim: "Claim") -> "Claim":
    """It names no revision, keeps no stretches, and was made under the first release's ways."""
    spec = claim.spec.model_copy(update={"config": FIRST_REVISION | claim.spec.config})
    return claim._replace(spec=spec, first_release=True)


def page_data(data: dict[str, Any]) -> dict[str, Any]:
    return data | {"controller": data["controller"] or "none"}


def is_released_viewer(markup: str, data: dict[str, Any]) -> bool:
    """Its markup repeats some of the data. With a mark in each of those places, the rest has a known hash."""
    labels = "".join(f"  <li>{escape(label)}</li>\n" for label in data["labels"])
    repeated = [
        f"<title>{escape(data['task'])} replay",
        f"<h1>{escape(data['task'])}</h1>",
        f"<dt>controller</dt><dd>{escape(data['controller'])}</dd>",
        f"<dt>engine</dt><dd>{escape(data['engine'])}</dd>",
        f"<code>{data['digest'][:12]}</code>",
        f'"digest">{data["digest"]}<',
        'verdict good">\n    <strong>Passed<' if data["passed"] else 'verdict bad">\n    <strong>Not passed<',
        *[f'<ul class="cautions">\n{labels}</ul>'] * bool(labels),
    ]
    whole = all(text in markup for text in repeated)
    for number, text in enumerate(repeated):
        markup = markup.replace(text, f"<{number}>")
    return whole and sha256(markup.encode()) == VIEWERS[bool(labels), bool(data["recordings"])]
