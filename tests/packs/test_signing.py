import json
import zipfile
from pathlib import Path

import pytest
from cryptography.hazmat.primitives.serialization import load_pem_public_key

import simlab
from simlab.packs.contents import describe_pack
from simlab.packs.signing import make_key, sign_pack


@pytest.fixture
def signed(pack):
    make_key("key")
    return sign_pack(pack, "key", "signed.zip")


def verdict(path, key=None):
    report = simlab.verify_pack(path, rerun=False, key=key)
    return report.passed, report.signature.status


def test_the_signature_is_ed25519_over_the_bytes_of_the_manifest(signed, honest):
    with zipfile.ZipFile(signed) as archive:
        claim, manifest = json.loads(archive.read("signature.json")), archive.read("manifest.json")
    public = load_pem_public_key(Path("key.pub").read_bytes())
    public.verify(bytes.fromhex(claim["signature"]), manifest)
    assert manifest == honest["manifest.json"]
    assert describe_pack(signed)["signer"] == claim["public_key"] == public.public_bytes_raw().hex()


def test_only_the_given_key_passes(signed, pack):
    assert verdict(signed, "key.pub") == (True, "passed")
    assert verdict(signed, make_key("other")) == (False, "failed")
    assert verdict(pack, "key.pub") == (False, "failed")
    assert verdict(signed) == verdict(pack) == (True, "not checked")


@pytest.mark.parametrize("key", [None, "key.pub"])
def test_a_signature_does_not_carry_over_to_other_contents(key, signed, draft):
    with zipfile.ZipFile(signed) as archive:
        draft["signature.json"] = archive.read("signature.json")
    assert verdict(draft.zipped(), key)[0]
    draft["README.md"] += b"\n"
    assert verdict(draft.forged(), key) == (False, "failed")
    draft["signature.json"] = b"{}"
    assert verdict(draft.zipped(), key) == (False, "failed")


def test_a_signature_does_not_excuse_a_forgery(draft):
    public = make_key("key")
    copy = sign_pack(draft.put("evidence.json", "passed", value=False).forged(), "key")
    report = simlab.verify_pack(copy, key=public)
    assert copy.name == "draft-signed.zip"
    assert (report.passed, report.signature.status, report.reproduction.status) == (False, "passed", "failed")


def test_training_signs_as_signing_afterwards_does(signed, recipe):
    simlab.train(**recipe, sign="key", output="out")
    assert Path("out/skill-pack.zip").read_bytes() == signed.read_bytes()


def test_a_private_key_is_private_and_never_overwritten():
    make_key("key")
    secret = Path("key").read_bytes()
    assert Path("key").stat().st_mode & 0o077 == 0
    with pytest.raises(simlab.BadInput, match="key already exists"):
        make_key("key")
    assert Path("key").read_bytes() == secret


def test_keys_that_are_swapped_are_refused(signed):
    with pytest.raises(simlab.BadInput, match="key is not an Ed25519 public key"):
        simlab.verify_pack(signed, key="key")
    with pytest.raises(simlab.BadInput, match="pub is not an unencrypted Ed25519 private key"):
        sign_pack(signed, "key.pub")
