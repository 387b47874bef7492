"""XML that keeps a user's comments and prefixes, and every digit. A document is an element that holds the top level."""

import re
from collections.abc import Container
from itertools import count
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Comment, Element, SubElement, TreeBuilder, indent, tostring

import numpy as np

from simlab.physics.robots.model_files import read_model_text
from simlab.physics.robots.whitelist import xml_parser

NOTE = " simlab: "
_COMMENTS = re.compile(r"<!--(.*?)(?:-->|\Z)|<\?.*?(?:\?>|\Z)", re.DOTALL)
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def read_document(path: Path) -> Element:
    """Faulty comments are mended, and an earlier export's note is left out."""

    def mend(found: re.Match[str]) -> str:
        return "" if found[1] is None or found[1].startswith(NOTE) else f"<!--{_comment_text(found[1])}-->"

    return parse_document(_COMMENTS.sub(mend, read_model_text(path)))


def parse_document(text: str) -> Element:
    builder, parser = TreeBuilder(insert_comments=True), xml_parser()
    parser.StartElementHandler, parser.EndElementHandler = builder.start, builder.end
    parser.CharacterDataHandler, parser.CommentHandler = builder.data, builder.comment
    builder.start("document", {})
    parser.Parse(text, True)
    return builder.end("document")


def document(tree: Element, note: str) -> bytes:
    parts = [Comment(_comment_text(f"{NOTE}{' '.join(note.split())} ")), *tree]
    for part in parts:
        indent(part)
    lines = ['<?xml version="1.0" encoding="utf-8"?>', *(tostring(part, encoding="unicode") for part in parts), ""]
    return "\n".join(lines).encode()


def add(parent: Element, tag: str, /, **attributes: Any) -> Element:
    return SubElement(parent, tag, {name: as_text(value) for name, value in attributes.items()})


def child(parent: Element, tag: str) -> Element:
    """The first child of this kind, which is made if there is none."""
    found = parent.find(tag)
    return SubElement(parent, tag) if found is None else found


def as_text(value: Any) -> str:
    if isinstance(value, str):
        return value
    return " ".join(repr(float(number) + 0.0).removesuffix(".0") for number in np.ravel(value))


def unused(stem: str, taken: Container[str], suffix: str = "") -> str:
    return next(name for n in count(1) if (name := stem + f"_{n}" * (n > 1) + suffix) not in taken)


def _comment_text(text: str) -> str:
    return re.sub(r"-(?=-|\Z)", "- ", _NOT_XML.sub(" ", text))
