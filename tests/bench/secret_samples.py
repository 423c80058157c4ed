"""Made-up secrets in ordinary surroundings, for measuring a secret scanner's recall.

The samples were written by a model with no sight of any scanner's rules. Values are drawn from
a seeded generator. Formats are the model's recollection and may differ from the providers' own.
"""

import base64
import random
import re
import string
import tomllib
import uuid
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

# Templates, in both `secret` and `text`, expand from the innermost «...» outwards:
#   «h32»       32 characters from ALPHABETS["h"]
#   «B32» «V32» 32 random bytes in padded base64, or in unpadded URL-safe base64
#   «uuid» «year» «word» «Word» «Leet»   a UUID, or a piece of a human-made password
#   «b64:TEXT»  FILTERS["b64"] applied to TEXT
#   «jwt:JSON»  an HS256 JWT of those claims, with a random signature
# In `text`, @S@ marks the place of the secret.
BASE62 = string.digits + string.ascii_uppercase + string.ascii_lowercase
BASE36 = string.digits + string.ascii_lowercase
ALPHABETS = {
    "a": BASE62,
    "b": BASE62 + "+/",
    "u": BASE62 + "-_",
    "p": BASE62 + "!#%*+-_^",
    "l": BASE36,
    "L": BASE36.upper(),
    "h": BASE36[:16],
    "H": BASE36[:16].upper(),
    "d": string.digits,
    "n": string.digits[1:],
    "c": string.ascii_lowercase,
    "i": string.ascii_letters,
    "T": string.ascii_uppercase + "234567",
}
WORDS: list[str] = re.findall(
    r"\w+",
    """amber anchor autumn badger banjo basil biscuit blossom breeze cactus candle canyon castle
    cherry cobalt coffee comet copper dolphin dragon eagle falcon forest garden ginger glacier
    guitar harbor hockey island jungle kettle lantern lemon mango maple marble meadow monkey
    muffin noodle ocean orange otter panda pebble pepper phoenix pickle pirate planet purple
    rabbit river rocket salmon shadow silver soccer spring summer sunshine thunder tiger tomato
    turtle velvet violet waffle walnut willow winter wizard yellow zebra""",
)
FIELD = re.compile(r"«([^«»]*)»")


def _b64(data: bytes) -> str:
    return base64.b64encode(data).decode()


def _url64(data: bytes) -> str:
    return base64.urlsafe_b64encode(data).decode().rstrip("=")


def _digits(number: int, alphabet: str, width: int) -> str:
    base = len(alphabet)
    return "".join(alphabet[number // base**place % base] for place in reversed(range(width)))


def _crc(text: str) -> int:
    return zlib.crc32(text.encode())


FILTERS: dict[str, Callable[[str], str]] = {
    "b64": lambda s: _b64(s.encode()),
    "url64": lambda s: _url64(s.encode()),
    "hex": lambda s: s.encode().hex(),
    "hexb64": lambda s: _b64(bytes.fromhex(s)),
    "hexurl64": lambda s: _url64(bytes.fromhex(s)),
    # Each of these appends a CRC32 in its provider's encoding.
    "crc62": lambda s: s + _digits(_crc(s), BASE62, 6),  # GitHub, npm
    "crc36": lambda s: s + _digits(_crc(s), BASE36, 7),  # GitLab
    "crcHEX": lambda s: f"{s}{_crc(s):08X}",  # Atlassian
    "crcle": lambda s: f"{s}_{_crc(s).to_bytes(4, 'little').hex()}",  # Grafana
    "crcb64": lambda s: s + _b64(_crc(s).to_bytes(4, "little"))[:6],  # Confluent
}


@dataclass(frozen=True)
class Sample:
    """A snippet of `file` in whose `text` the `secret` stands exactly once."""

    kind: str  # "token" or "labelled"
    name: str
    file: str
    text: str
    secret: str


def _field(spec: str, rng: random.Random) -> str:
    name, colon, body = spec.partition(":")
    if name == "jwt":
        parts = (b'{"alg":"HS256","typ":"JWT"}', body.encode(), rng.randbytes(32))
        return ".".join(map(_url64, parts))
    if colon:
        return FILTERS[name](body)
    if name == "uuid":
        return str(uuid.UUID(bytes=rng.randbytes(16), version=4))
    if name == "year":
        return str(rng.randint(2015, 2026))
    if name == "word":
        return rng.choice(WORDS)
    if name == "Word":
        return rng.choice(WORDS).title()
    if name == "Leet":
        return rng.choice(WORDS).title().translate(str.maketrans("aeio", "4310"))
    code, count = name[0], int(name[1:])
    if code in "BV":
        return (_b64 if code == "B" else _url64)(rng.randbytes(count))
    return "".join(rng.choices(ALPHABETS[code], k=count))


def _expand(template: str, rng: random.Random) -> str:
    while FIELD.search(template):
        template = FIELD.sub(lambda match: _field(match[1], rng), template)
    return template


def samples(seed: int = 1) -> list[Sample]:
    """Return every sample; the same seed gives the same values."""
    rng = random.Random(seed)
    data = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
    result = []
    for kind in ("token", "labelled"):
        for row in data[kind]:
            secret = _expand(row["secret"], rng)
            text = _expand(row["text"], rng).replace("@S@", secret)
            if text.count(secret) != 1:
                raise ValueError(f"{row['name']}: the secret must stand exactly once in its text")
            result.append(Sample(kind, row["name"], row["file"], text, secret))
    return result
