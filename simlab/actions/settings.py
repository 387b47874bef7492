"""The operator's YAML files. They may hold secrets, so an error names the field and never quotes its value."""

import json
import os
import re
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, StringConstraints
from pydantic_core import ErrorDetails
from ruamel.yaml import YAML
from ruamel.yaml.composer import Composer, ComposerError
from ruamel.yaml.constructor import SafeConstructor
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.nodes import ScalarNode

from simlab.errors import BadInput
from simlab.files import PathLike, read_text
from simlab.validation import StrictModel

MAX_BYTES = 2**20
QUOTED_VALUE = re.compile(r" with value .*|(?<=alias) .*|(?<=the tag) .*", re.DOTALL)

Name = Annotated[str, StringConstraints(pattern=r"\S")]


def _refuse_null(value: object) -> object:
    if value is None:
        raise ValueError("is null; give a value, or remove the key")
    return value


NOT_NULL = BeforeValidator(_refuse_null)
"""For a key whose absence lifts a restriction, so that a value which was never filled in cannot lift it."""


class _CheckedKeys(Composer):
    """Refuses a key with nothing after it, and a repeated key, which ruamel lets pass in a map that has a `<<`."""

    def compose_mapping_node(self, anchor: Any) -> Any:
        node, seen = super().compose_mapping_node(anchor), set()
        for key, value in node.value:
            if not isinstance(key, ScalarNode):
                continue
            if key.value in seen:
                raise ComposerError(problem=f'found duplicate key "{key.value:.80}"', problem_mark=key.start_mark)
            if value.tag == "tag:yaml.org,2002:null" and value.value == "":
                # In {env: {TOKEN:abc}}, with no space, the secret is part of the key.
                name = re.split(r"[^\w.-]", key.value)[0]
                problem = f'"{name:.80}" is blank; give a value after a colon and a space, or remove the key'
                raise ComposerError(problem=problem, problem_mark=key.start_mark)
            seen.add(key.value)
        return node


class _DatesAsText(SafeConstructor):
    pass


_DatesAsText.add_constructor("tag:yaml.org,2002:timestamp", SafeConstructor.construct_yaml_str)


class SettingsFile(StrictModel):
    @classmethod
    def read(cls, path: PathLike | None, variable: str) -> Self:
        """From `path`, or else from the file that the environment variable names."""
        if not (path := path or os.environ.get(variable, "").strip()):
            raise BadInput(f"no {cls.__name__.lower()} file: give --{cls.__name__.lower()} FILE, or set {variable}")
        text = read_text(path, MAX_BYTES)
        try:
            return cls.parse(_as_json(text, path), str(path))
        except MarkedYAMLError as error:
            line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
            raise BadInput(f"{path}{line}: {QUOTED_VALUE.sub('', str(error.problem))}") from None
        except BadInput:
            raise
        except (YAMLError, TypeError, ValueError, LookupError, RecursionError):
            raise BadInput(f"{path} must be YAML of plain text, numbers, lists and maps, not deeply nested") from None

    @classmethod
    def _explain(cls, fault: ErrorDetails) -> str:
        where = ".".join(map(str, fault["loc"]))
        if fault["type"] == "extra_forbidden" and len(fault["loc"]) > 1:
            return f"{where} is not a known key"
        if fault["type"] == "string_pattern_mismatch":
            return f"{where} is blank"
        if where and fault["type"] not in ("extra_forbidden", "missing", "value_error"):
            return f"{where}: {fault['msg']}"
        return super()._explain(fault)


def _as_json(text: str, path: PathLike) -> str:
    yaml = YAML(typ="safe", pure=True)
    yaml.Composer, yaml.Constructor = _CheckedKeys, _DatesAsText
    pieces, size = [], 0
    for piece in json.JSONEncoder().iterencode(yaml.load(text)):
        pieces.append(piece)
        if (size := size + len(piece)) > MAX_BYTES:
            raise BadInput(f"{path} is larger than {MAX_BYTES // 2**20} MiB once its aliases are expanded")
    return "".join(pieces)
