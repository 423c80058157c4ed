"""A second implementation of envelopes, written from docs/design/protocol.md and not from the Rust.

It reads suites 0 and 1 and seals suite 1. Change it only to follow that page.
"""

from __future__ import annotations

import hashlib
import hmac
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from ipaddress import IPv6Address

from blake3 import blake3
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.asymmetric.mlkem import MLKEM768PrivateKey
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey
from cryptography.hazmat.primitives.ciphers.aead import ChaCha20Poly1305
from nacl.exceptions import BadSignatureError
from nacl.signing import SigningKey, VerifyKey
from pyhpke import AEADId, CipherSuite, KDFId, KEMId

CHUNK = 65_536
TAG = 16
PRIME = 2**255 - 19
HPKE = CipherSuite.new(KEMId.DHKEM_X25519_HKDF_SHA256, KDFId.HKDF_SHA256, AEADId.CHACHA20_POLY1305)
STREAM_KEY = b"hnode/1 stream key"
CARD = b"hnode/1 card\0"
ENVELOPE = b"hnode/1 envelope\0"
SUITE_1 = b"hnode\1\1" + bytes(8)
HOST = r"(?:\[(?P<ipv6>[0-9A-Fa-f:.]+)\]|[A-Za-z0-9][A-Za-z0-9._-]*)"
RELAYS = (rf"{HOST}:(?P<port>[0-9]+)", rf"wss://{HOST}(?::(?P<port>[0-9]+))?(?:/[A-Za-z0-9._/-]*)?")


class Fault(Exception):
    """A refusal. Its text is its name in the table under "Opening", if it has one."""


def require(holds: bool, fault: str) -> None:
    if not holds:
        raise Fault(fault)


def number(value: int) -> bytes:
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + number(value >> 7)


def sized(data: bytes) -> bytes:
    return number(len(data)) + data


class Fields:
    """Decodes a header or the card inside it."""

    def __init__(self, data: bytes) -> None:
        self.rest = data

    def take(self, size: int) -> bytes:
        require(size <= len(self.rest), "header")
        taken, self.rest = self.rest[:size], self.rest[size:]
        return taken

    def number(self, bits: int = 64) -> int:
        value = 0
        for shift in range(0, bits, 7):
            byte = self.take(1)[0]
            value |= (byte & 127) << shift
            if byte < 128:
                require(value < 1 << bits, "header")
                return value
        raise Fault("header")

    def sized(self) -> bytes:
        return self.take(self.number())

    def string(self) -> str:
        try:
            return self.sized().decode()
        except UnicodeDecodeError:
            raise Fault("header") from None

    def address(self) -> bytes:
        address = self.take(32)
        y = edwards_y(address)
        xx = (y * y - 1) * 121666 * pow(121666 - 121665 * y * y, -1, PRIME) % PRIME
        on_curve = y < PRIME and pow(xx, PRIME // 2, PRIME) <= 1
        # The factors vanish at the points of order 1 or 2, of order 4, and of order 8.
        require(on_curve and xx * y * (xx + y * y) % PRIME != 0, "header")
        return address


def edwards_y(address: bytes) -> int:
    return int.from_bytes(address, "little") % 2**255


def x25519_public(address: bytes) -> bytes:
    y = edwards_y(address)
    return ((1 + y) * pow(1 - y, -1, PRIME) % PRIME).to_bytes(32, "little")


def seed_of(phrase: str) -> bytes:
    """The secret seed of a recovery phrase."""
    seed = hashlib.pbkdf2_hmac("sha512", " ".join(phrase.split()).encode(), b"mnemonic", 2048)
    key = hmac.digest(b"ed25519 seed", seed, "sha512")
    for index in (13, 2107038128, 851645955, 1509754396, 381167091):
        key = hmac.digest(key[32:], b"\0" + key[:32] + (index + 2**31).to_bytes(4, "big"), "sha512")
    return key[:32]


def address_of(seed: bytes) -> bytes:
    return bytes(SigningKey(seed).verify_key)


def sign(seed: bytes, label: bytes, body: bytes) -> bytes:
    return SigningKey(seed).sign(label + body).signature


def verify(address: bytes, label: bytes, body: bytes, signature: bytes, fault: str) -> None:
    # libsodium is strict in the specified way. OpenSSL admits an R of small order.
    try:
        VerifyKey(address).verify(label + body, signature)
    except BadSignatureError:
        raise Fault(fault) from None


def is_relay(text: str) -> bool:
    match = re.fullmatch(RELAYS[0], text) or re.fullmatch(RELAYS[1], text)
    if not match or len(text) > 300:
        return False
    try:
        IPv6Address(match["ipv6"] or "::")
    except ValueError:
        return False
    return int(match["port"] or 443) < 65_536


def sealing_key(seed: bytes) -> bytes:
    """The X-Wing public key of a 32-byte seed."""
    expanded = hashlib.shake_256(seed).digest(96)
    lattice = MLKEM768PrivateKey.from_seed_bytes(expanded[:64]).public_key()
    curve = X25519PrivateKey.from_private_bytes(expanded[64:]).public_key()
    return lattice.public_bytes_raw() + curve.public_bytes_raw()


@dataclass(frozen=True)
class Card:
    address: bytes
    sequence: int
    name: str
    relays: Sequence[str]
    sealing_key: bytes
    proofs: Sequence[bytes]

    @staticmethod
    def read(signed: bytes) -> Card:
        body, signature = signed[:-64], signed[-64:]
        fields = Fields(body)
        card = Card(
            address=fields.address(),
            sequence=fields.number(),
            name=fields.string(),
            relays=[fields.string() for _ in range(fields.number())],
            sealing_key=fields.sized(),
            proofs=[fields.sized() for _ in range(fields.number())],
        )
        require(not fields.rest and len(signed) <= 8192 and len(card.name) <= 64, "header")
        require(len(card.relays) <= 8 and all(map(is_relay, card.relays)), "header")
        verify(card.address, CARD, body, signature, "header")
        return card

    def signed(self, seed: bytes) -> bytes:
        body = self.address + number(self.sequence) + sized(self.name.encode())
        body += number(len(self.relays)) + b"".join(sized(r.encode()) for r in self.relays)
        body += sized(self.sealing_key)
        body += number(len(self.proofs)) + b"".join(map(sized, self.proofs))
        return body + sign(seed, CARD, body)


@dataclass(frozen=True)
class Part:
    name: str
    size: int
    hash: bytes

    @staticmethod
    def of(name: str, data: bytes) -> Part:
        return Part(name, len(data), blake3(data).digest())


@dataclass(frozen=True)
class Header:
    sender: bytes
    to: bytes | None
    id: bytes
    time: int
    expires: int
    card: bytes
    kind: int
    body: bytes
    parts: Sequence[Part]

    @staticmethod
    def read(data: bytes) -> Header:
        fields = Fields(data)
        sender, present = fields.address(), fields.take(1)[0]
        require(present <= 1, "header")
        header = Header(
            sender=sender,
            to=fields.address() if present else None,
            id=fields.take(16),
            time=fields.number(),
            expires=fields.number(),
            card=fields.sized(),
            kind=fields.number(32),
            body=fields.sized(),
            parts=[
                Part(fields.string(), fields.number(), fields.take(32))
                for _ in range(fields.number())
            ],
        )
        require(not fields.rest, "header")
        return header

    def encoded(self) -> bytes:
        data = self.sender + (b"\1" + self.to if self.to else b"\0") + self.id
        data += number(self.time) + number(self.expires) + sized(self.card)
        data += number(self.kind) + sized(self.body) + number(len(self.parts))
        return data + b"".join(sized(p.name.encode()) + number(p.size) + p.hash for p in self.parts)

    @property
    def handoff_id(self) -> bytes:
        return blake3(b"hnode/1 handoff id\0" + self.sender + self.id).digest()[:16]


def size_class(length: int) -> int:
    n = max(length, 2048)
    e = n.bit_length() - 1
    return n + -n % (1 << e - e.bit_length())


def nonce(index: int, last: bool) -> bytes:
    return index.to_bytes(11, "big") + bytes([last])


def decrypt(envelope: bytes, seed: bytes) -> Iterator[bytes]:
    """Yields the chunks of a suite 1 envelope, each only when it is asked for."""
    info, encapsulated, stream = envelope[:15], envelope[15:47], envelope[47:]
    secret = HPKE.kem.deserialize_private_key(hashlib.sha512(seed).digest()[:32])
    try:
        context = HPKE.create_recipient_context(encapsulated, secret, info)
    except ValueError:
        raise Fault("key") from None
    cipher = ChaCha20Poly1305(context.export(STREAM_KEY, 32))
    for index, start in enumerate(range(0, len(stream), CHUNK + TAG)):
        end = start + CHUNK + TAG
        require(len(stream) - start > TAG, "damaged")
        try:
            yield cipher.decrypt(nonce(index, end >= len(stream)), stream[start:end], None)
        except InvalidTag:
            raise Fault("damaged") from None


class Content:
    """Reads no more chunks than a step needs, since that decides which fault comes first."""

    def __init__(self, chunks: Iterable[bytes]) -> None:
        self._chunks = iter(chunks)
        self._chunk = io.BytesIO()

    def up_to(self, size: int) -> bytes:
        data = bytearray(self._chunk.read(size))
        while len(data) < size and (chunk := next(self._chunks, None)):
            self._chunk = io.BytesIO(chunk)
            data += self._chunk.read(size - len(data))
        return bytes(data)

    def take(self, size: int, fault: str) -> bytes:
        data = self.up_to(size)
        require(len(data) == size, fault)
        return data


def unseal(envelope: bytes, seed: bytes, now: int) -> tuple[Header, list[bytes]]:
    """Returns the verified header and each part's bytes, or raises a `Fault`."""
    require(envelope[:5] == b"hnode", "not_an_envelope")
    require(len(envelope) >= 7, "damaged")
    version, suite = envelope[5:7]
    require(version == 1 and suite <= 2, "newer")
    require(len(envelope) >= 15 + (0, 32, 1120)[suite], "damaged")
    require(suite != 2, "unknown_key")
    require(suite == 1 or envelope[7:15] == bytes(8), "a key id in suite 0")
    content = Content(decrypt(envelope, seed) if suite else [envelope[15:]])

    length = int.from_bytes(content.take(4, "damaged"), "big")
    require(length <= 65_536, "header")
    encoded, signature = content.take(length, "damaged"), content.take(64, "damaged")
    header = Header.read(encoded)
    card = Card.read(header.card)
    verify(header.sender, ENVELOPE, encoded, signature, "signature")
    require(header.to == (address_of(seed) if suite else None), "wrong_recipient")
    require(header.expires > now, "expired")
    require(card.address == header.sender and len(header.parts) <= 256, "header")
    require(all(len(part.name.encode()) <= 240 for part in header.parts), "header")
    total = 4 + length + 64 + sum(part.size for part in header.parts)
    padded = size_class(total)
    require(15 + 1120 + padded + TAG * -(-padded // CHUNK) <= 256 << 20, "too_large")

    parts = []
    for part in header.parts:
        parts.append(content.take(part.size, "part"))
        require(Part.of(part.name, parts[-1]) == part, "part")
    due = padded - total if suite else 0
    require(content.up_to(due + 1) == bytes(due), "padding")
    return header, parts


def encrypt(padded: bytes, to: bytes) -> bytes:
    public = HPKE.kem.deserialize_public_key(x25519_public(to))
    encapsulated, context = HPKE.create_sender_context(public, SUITE_1)
    cipher = ChaCha20Poly1305(context.export(STREAM_KEY, 32))
    chunks = (
        cipher.encrypt(nonce(index, at + CHUNK >= len(padded)), padded[at : at + CHUNK], None)
        for index, at in enumerate(range(0, len(padded), CHUNK))
    )
    return SUITE_1 + encapsulated + b"".join(chunks)


def seal(header: Header, parts: Iterable[bytes], seed: bytes) -> bytes:
    """Signs with the sender's seed, and seals to `header.to` in suite 1."""
    assert header.to
    encoded = header.encoded()
    content = len(encoded).to_bytes(4, "big") + encoded + sign(seed, ENVELOPE, encoded)
    content += b"".join(parts)
    return encrypt(content.ljust(size_class(len(content)), b"\0"), header.to)
