"""One small honest pack, and the means to make dishonest ones from it."""

import hashlib
import json
import zipfile
from pathlib import Path

import pytest

import simlab


class Draft(dict):
    """A pack's members by name, which anyone can edit, hash and zip with the standard library."""

    def read(self, name):
        return json.loads(self[name])

    def put(self, name, *path, value):
        """Change one value in a JSON member: to `value`, or to what that function makes of the old one."""
        holder = document = self.read(name)
        for key in path[:-1]:
            holder = holder[key]
        holder[path[-1]] = value(holder[path[-1]]) if callable(value) else value
        self[name] = json.dumps(document).encode()
        return self

    def rehashed(self):
        listed = [name for name in self if name not in ("manifest.json", "signature.json")]
        return self.put("manifest.json", "sha256", value={n: hashlib.sha256(self[n]).hexdigest() for n in listed})

    def zipped(self, compression=zipfile.ZIP_STORED):
        with zipfile.ZipFile("draft.zip", "w", compression) as archive:
            for name, content in self.items():
                archive.writestr(name, content)
        return Path("draft.zip")

    def forged(self):
        return self.rehashed().zipped()


@pytest.fixture(scope="session")
def recipe():
    return {"budget": 40, "seeds": "0-1", "eval_seeds": "200-202", "horizon": 0.8}


@pytest.fixture(scope="session")
def trained(recipe, tmp_path_factory):
    return simlab.train(**recipe, threads=1, output=tmp_path_factory.mktemp("trained"))


@pytest.fixture(scope="session")
def pack(trained):
    return trained.folder / "skill-pack.zip"


@pytest.fixture(scope="session")
def honest(pack):
    with zipfile.ZipFile(pack) as archive:
        return Draft({name: archive.read(name) for name in archive.namelist()})


@pytest.fixture
def draft(honest):
    return Draft(honest)


@pytest.fixture
def slim(honest):
    """Still sound, but without the bulk of the source."""
    source = [name for name in honest if name.startswith("simlab/") and name != "simlab/__init__.py"]
    return Draft({name: content for name, content in honest.items() if name not in source}).rehashed()


@pytest.fixture
def unpacked(pack, tmp_path):
    with zipfile.ZipFile(pack) as archive:
        archive.extractall("unpacked")
    return tmp_path / "unpacked"
