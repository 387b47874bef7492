"""One small honest pack, and the means to make dishonest ones from it."""

import hashlib
import io
import json
import zipfile
from pathlib import Path

import numpy as np
import pytest

import simlab
from simlab.packs import format1
from simlab.packs.claim import read_claim
from simlab.packs.consistency import read_traces
from simlab.packs.manifest import Pack
from simlab.replay import Scenery, replay_data
from simlab.replay.first_version import first_replay_data
from simlab.replay.page import DATA_OPENS, embedded_data
from simlab.replay.room import as_text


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

    def put_array(self, member, name, change):
        arrays, file = dict(np.load(io.BytesIO(self[member]))), io.BytesIO()
        arrays[name] = change(arrays.get(name))
        np.savez(file, **{name: array for name, array in arrays.items() if array is not None})
        self[member] = file.getvalue()
        return self

    def covered_up(self):
        """As a careful forger leaves it: the counts, the means and the page all follow the episodes."""
        evidence = self.read("evidence.json")
        for whose, episodes in read_claim(Pack(self)).evidence.runs().items():
            successes, time = sum(one.success for one in episodes), np.mean([one.time for one in episodes])
            evidence["summary"][whose] |= {"successes": successes, "mean_time": time}
        self["evidence.json"] = json.dumps(evidence).encode()
        claim, page = read_claim(pack := Pack(self)), self["replay.html"].decode()
        digest = hashlib.sha256(self["evidence.json"]).hexdigest()
        before = embedded_data(page)
        sources = claim.evidence, read_traces(pack, claim), claim.training.search, digest
        scenery = Scenery.read(self.get("scene.npz"))
        data = first_replay_data(*sources) if before["version"] == 1 else replay_data(*sources, scenery)
        data = format1.page_data(data) if pack.version == 1 else data
        page = page.replace(DATA_OPENS + as_text(before), DATA_OPENS + as_text(data))
        self["replay.html"] = (
            page.replace(before["digest"], digest).replace(before["digest"][:12], digest[:12]).encode()
        )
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
def draft_of():
    def opened(path):
        with zipfile.ZipFile(path) as archive:
            return Draft({name: archive.read(name) for name in archive.namelist()})

    return opened


@pytest.fixture(scope="session")
def honest(pack, draft_of):
    return draft_of(pack)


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
