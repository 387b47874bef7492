"""A demo's folder: all that `simlab act` needs, and the state of the simulated world."""

import json
import sys
from collections.abc import Mapping
from importlib import resources
from pathlib import Path

from simlab.actions.contract import Contract
from simlab.files import new_run_folder, write_new
from simlab.validation import StrictModel

CONTRACT, RUNTIME, POLICY, AUDIT, WORLD = "contract.json", "runtime.yaml", "policy.yaml", "audit.jsonl", "world.json"
SERVERS = """\
# A simulated device, whose state is in {world}.
servers:
  - name: {name}
    transport:
      kind: stdio
      command: {python}
      args: [-m, simlab.mcp.demos.{name}_server, {path}]

"""


def write_folder(name: str, contract: Contract, world: StrictModel, more: Mapping[str, bytes] | None = None) -> Path:
    """`name` is that of the server, and the start of its files' names in this package."""
    folder, packaged = new_run_folder(f"demo-{name}"), resources.files(__package__)
    python, path = (json.dumps(text, ensure_ascii=False) for text in (sys.executable, str(folder.resolve() / WORLD)))
    servers = SERVERS.format(name=name, world=WORLD, python=python, path=path).encode()
    files = {
        CONTRACT: contract.to_json(),
        RUNTIME: servers + (packaged / f"{name}_capabilities.yaml").read_bytes(),
        POLICY: (packaged / f"{name}_policy.yaml").read_bytes(),
        WORLD: world.to_json(),
        **(more or {}),
    }
    write_new({folder / file: content for file, content in files.items()})
    return folder
