"""Ed25519 keys, and signatures over the bytes of a pack's manifest."""

from pathlib import Path
from typing import Literal

from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from pydantic import Field

from simlab.errors import BadInput, BadPack
from simlab.files import PathLike, read_bytes, write_new
from simlab.packs.manifest import MANIFEST, SIGNATURE, Pack, blaming, open_pack
from simlab.validation import StrictModel

MAX_KEY_BYTES = 2**20
PEM = serialization.Encoding.PEM


class Signature(StrictModel):
    algorithm: Literal["Ed25519"]
    public_key: str = Field(pattern="^[0-9a-f]{64}$")
    signature: str = Field(pattern="^[0-9a-f]{128}$")


def make_key(path: PathLike) -> Path:
    """Write a private key that only you can read, and its public key beside it. Returns the latter's path."""
    private, public, key = Path(path), Path(f"{path}.pub"), Ed25519PrivateKey.generate()
    files = {
        private: key.private_bytes(PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()),
        public: key.public_key().public_bytes(PEM, serialization.PublicFormat.SubjectPublicKeyInfo),
    }
    write_new(files, private=[private])
    return public


def read_private_key(path: PathLike) -> Ed25519PrivateKey:
    content = read_bytes(path, MAX_KEY_BYTES)
    try:
        key = serialization.load_pem_private_key(content, password=None)
    except (ValueError, TypeError, UnsupportedAlgorithm):
        key = None
    if not isinstance(key, Ed25519PrivateKey):
        raise BadInput(f"{path} is not an unencrypted Ed25519 private key in PEM; `simlab make-key` makes one")
    return key


def read_public_key(path: PathLike) -> str:
    """The key's bytes, in hex."""
    content = read_bytes(path, MAX_KEY_BYTES)
    try:
        key = serialization.load_pem_public_key(content)
    except (ValueError, UnsupportedAlgorithm):
        key = None
    if not isinstance(key, Ed25519PublicKey):
        raise BadInput(f"{path} is not an Ed25519 public key in PEM, such as the .pub file of `simlab make-key`")
    return key.public_bytes_raw().hex()


def sign_pack(path: PathLike, key: PathLike, output: PathLike | None = None) -> Path:
    """Write a copy of a pack, signed with a private key's file, by default beside it. Returns the copy's path."""
    private_key = read_private_key(key)
    with blaming(path):
        pack = open_pack(path)
    copy = Path(f"{str(Path(path).resolve()).removesuffix('.zip')}-signed.zip" if output is None else output)
    write_new({copy: signed(pack, private_key).zipped()})
    return copy


def signed(pack: Pack, key: Ed25519PrivateKey) -> Pack:
    public_key, signature = key.public_key().public_bytes_raw(), key.sign(pack.members[MANIFEST])
    member = Signature(algorithm="Ed25519", public_key=public_key.hex(), signature=signature.hex())
    return Pack(pack.members | {SIGNATURE: member.to_json()})


def signer(pack: Pack) -> str | None:
    """The public key, in hex, that signed the pack; None if it is unsigned."""
    if SIGNATURE not in pack.members:
        return None
    claim = pack.read(SIGNATURE, Signature)
    try:
        key = Ed25519PublicKey.from_public_bytes(bytes.fromhex(claim.public_key))
        key.verify(bytes.fromhex(claim.signature), pack.members[MANIFEST])
    except InvalidSignature:
        raise BadPack("the signature does not match the manifest") from None
    return claim.public_key
