"""ConnectOnion's own SDK, key files and mails against hnode."""

import json
import subprocess
import sys
import time
from base64 import b64decode, b64encode
from contextlib import ExitStack
from email.message import EmailMessage
from pathlib import Path

import pytest
from connectonion import address
from connectonion.handoff import bundle as bundles
from nacl.public import Box, PrivateKey, PublicKey
from websockets.sync.client import connect

from harness import PATIENCE, Relay

#: Public test phrases of BIP-39.
PHRASE = "legal winner thank year wave sausage worth useful legal winner thank yellow"
OTHER_PHRASE = "abandon " * 11 + "about"
KEYS = address.recover(PHRASE)
CALLER = KEYS["address"]
MIB = 1 << 20


@pytest.fixture(scope="module")
def sdk():
    """One process for all calls, since importing the SDK is slow."""
    argv = [sys.executable, Path(__file__).with_name("sdk_caller.py")]
    with subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as child:

        def call(request):
            print(json.dumps(request), file=child.stdin, flush=True)
            return json.loads(child.stdout.readline())

        yield call
        child.stdin.close()


class Host:
    """A serving node that echoes, and the port at which the SDK reaches it."""

    def __init__(self, path, nodes, sdk):
        flag = ["--connectonion", "127.0.0.1:0"]
        self.relay = Relay(nodes("operator"), *flag) if path == "relay" else None
        self.node = nodes("host", self.relay)
        self.address, self.sdk = self.node.address, sdk
        self.calls = self.node.project / "calls"
        self.server = self.node.start(
            *["serve", "--listen", "127.0.0.1:0", "--respond-with", "echo >> calls; cat"],
            *([] if self.relay else flag),
        )
        self.at = (self.relay.server if self.relay else self.server).ready["connectonion"]

    def call(self, *texts, **request):
        known = {"at": self.at, "address": self.address, "phrase": PHRASE, "texts": texts}
        return self.sdk(known | request)

    def standing(self):
        peers = self.node.hnode("trust", "list")["peers"]
        return {peer["address"]: peer["standing"] for peer in peers}.get(CALLER, "stranger")


@pytest.fixture(params=["direct", "relay"])
def host(request, nodes, sdk):
    return Host(request.param, nodes, sdk)


def signed(fields):
    canonical = json.dumps(fields, sort_keys=True, separators=(",", ":"))
    return address.sign(KEYS, canonical.encode()).hex()


class Session:
    """The SDK's side of a sealed session, written out, to send what the SDK never would."""

    def __init__(self, host, socket):
        self.to, self.socket, self.sent, key = host.address, socket, 0, PrivateKey.generate()
        seal = {"type": "SEAL", "to": self.to, "from": CALLER, "timestamp": int(time.time())}
        seal["ephemeral"] = bytes(key.public_key).hex()
        self.frames = [json.dumps(seal | {"signature": signed(seal)})]
        socket.send(self.frames[0])
        self.box = Box(key, PublicKey(bytes.fromhex(json.loads(socket.recv())["ephemeral"])))

    def ask(self, kind, change=None, **fields):
        payload = {"type": kind, "to": self.to, "timestamp": int(time.time())} | fields
        inner = {"type": kind, "signature": signed(payload), "payload": payload | (change or {})}
        self.sent += 1
        sealed = self.box.encrypt(json.dumps(inner).encode(), b"c2h" + self.sent.to_bytes(21))
        text = b64encode(sealed.ciphertext).decode()
        self.frames.append(json.dumps({"type": "SEALED", "n": self.sent, "c": text}))
        self.socket.send(self.frames[-1])
        answer = json.loads(self.socket.recv(PATIENCE))
        return json.loads(
            self.box.decrypt(b64decode(answer["c"]), b"h2c" + answer["n"].to_bytes(21))
        )


def dial(host):
    return connect(f"ws://{host.at}/ws/input", open_timeout=PATIENCE)


def test_a_contact_gets_its_reply(host):
    host.node.hnode("trust", "add", CALLER)
    texts = ["hello", '折扣码 "😀" \\ \x7f/\n第二行', "x" * 50_000, "and again"]
    assert host.call(*texts) == {"replies": texts}
    assert host.call("hi", address="0x" + host.address[2:].upper()) == {"replies": ["hi"]}
    assert "only text" in host.call("see", images=["data:image/png;base64,AA=="])["error"]
    secret = "ghp_" + "a1B2c3D4e5F6" * 3
    assert "held a secret" in host.call(secret)["error"]


def test_a_stranger_is_told_how_to_be_let_in_and_an_invite_makes_a_guest(host):
    remedy = f"hnode trust add {CALLER}"
    assert remedy in host.call("hi")["error"]
    assert [each["address"] for each in host.node.hnode("trust", "requests")["requests"]] == [
        CALLER
    ]
    code = host.node.hnode("invite")["code"]
    host.node.hnode("invite")
    assert remedy in host.call("hi")["error"]
    assert "mistyped" in host.call("hi", invite=code[:-2])["error"]
    assert host.standing() == "stranger"

    assert "Filed in the inbox" in host.call("请看一下", invite=f" {code.upper()}\n")["replies"][0]
    assert host.standing() == "guest"
    [filed] = host.node.hnode("inbox")["handoffs"]
    assert (filed["from"], filed["task"]) == (CALLER, "请看一下")
    assert "used up" in host.call("hi", invite=code, phrase=OTHER_PHRASE)["error"]

    host.node.hnode("trust", "block", CALLER)
    assert remedy in host.call("hi", invite=host.node.hnode("invite")["code"])["error"]
    assert host.standing() == "blocked"
    assert not host.calls.exists()


def test_exec_runs_nothing_even_for_a_contact_with_a_grant(host):
    ran = host.node.project / "ran"
    host.node.hnode("trust", "add", CALLER)
    host.node.hnode("trust", "exec", CALLER, "--yes", "--", "touch", ran)
    for tool, args in [("bash", {"command": f"touch {ran}"}), ("touch", {"path": str(ran)})]:
        result = host.call(tool=tool, args=args | {"seconds": 1e-7})
        assert not result["ok"]
        assert "never runs a command" in result["error"]
    assert not ran.exists()
    assert not host.calls.exists()
    assert json.dumps(host.node.hnode("trust", "log")).count("exec_refused") == 2


def test_only_sealed_and_signed_sessions_are_answered(host):
    host.node.hnode("trust", "add", CALLER)
    assert "sealed and signed" in host.call("hi", phrase=None)["error"]
    payload = {"to": host.address, "timestamp": int(time.time()), "signed_commands": 1}
    clear = {"type": "CONNECT", "to": host.address, "payload": payload, "from": CALLER}
    for after_seal in (False, True):
        with dial(host) as socket:
            if after_seal:
                Session(host, socket)
            socket.send(json.dumps(clear | {"signature": signed(payload)}))
            assert "sealed" in json.loads(socket.recv())["message"]

    now = int(time.time())
    for says, fields in [
        ("not signed", {"change": {"prompt": "changed"}}),
        ("not signed", {"to": CALLER}),
        ("clock", {"timestamp": now - 301}),
    ]:
        with dial(host) as socket:
            session = Session(host, socket)
            assert session.ask("CONNECT")["type"] == "CONNECTED"
            assert says in session.ask("INPUT", prompt="hi", **fields)["message"]
    with dial(host) as socket:
        assert Session(host, socket).ask("INPUT", prompt="no CONNECT")["type"] == "ERROR"
    assert not host.calls.exists()

    with dial(host) as socket:
        session = Session(host, socket)
        session.ask("CONNECT", timestamp=int(time.time()) + 300)
        assert session.ask("INPUT", prompt="once")["result"] == "once"
    with dial(host) as socket:
        for frame, answer in zip(session.frames, ["SEALED_OK", "ERROR"], strict=False):
            socket.send(frame)
            assert json.loads(socket.recv())["type"] == answer
    assert host.calls.read_text() == "\n"


def test_an_absent_node_is_named_as_the_cause(host):
    assert "Agent not connected" in host.call("hi", address=CALLER)["error"]
    if host.relay:
        host.server.stop()
        assert "not running `hnode serve`" in host.call("hi")["error"]


def test_the_limit_on_text(nodes, sdk):
    host = Host("relay", nodes, sdk)
    host.node.hnode("trust", "add", CALLER)
    text = "word. \n " * (MIB // 2 - 1) + "the end."
    assert host.call(text) == {"replies": [text]}
    assert "over the limit of 4 MiB" in host.call(text + "!")["error"]
    assert "over the limit of 4 MiB" in host.call(text * 4)["error"]


def test_the_limits_on_callers_who_are_not_admitted(nodes, sdk):
    host = Host("direct", nodes, sdk)
    with dial(host) as socket:
        socket.send(" " * 16384)
        assert json.loads(socket.recv())["type"] == "ERROR"
    with dial(host) as socket:
        socket.send(" " * 16385)
        assert "too long" in json.loads(socket.recv())["message"]
    with ExitStack() as stack:
        sessions = [Session(host, stack.enter_context(dial(host))) for _ in range(64)]
        with pytest.raises(TimeoutError):
            connect(f"ws://{host.at}/ws/input", open_timeout=1)
        sessions[0].socket.close()
        Session(host, stack.enter_context(dial(host)))


def test_its_key_folder_keeps_its_address(nodes):
    node, keys = nodes("mover"), address.generate()
    address.save(keys, node.home / ".co")
    assert node.hnode("init", "--import", node.home / ".co")["address"] == keys["address"]
    restored = nodes("restored").hnode("init", "--restore", stdin=keys["seed_phrase"])
    assert restored["address"] == keys["address"]


def test_its_mails_open_as_unsigned(nodes):
    node = nodes("reader")
    bundle = bundles.seal(
        {
            "format": "co-handoff/3",
            "id": "ho-0123abcd",
            "from": "alice@example.com",
            "to": "bob@example.com",
            "created_at": "2026-01-05T09:00:00+00:00",
            "source": {"kind": "codex", "session": "s", "messages": 1},
            "asked": "finish it",
            "title": "折扣码",
            "task": "Add <expiry> & \u2028 dates",
            "where_it_stands": "Half done.",
            "decided": ["One code an order"],
            "rejected": [],
            "open_questions": [],
            "code": [],
            "conversation": [{"at": "", "user": "Add discount codes", "ai": "Done in part."}],
        }
    )

    def mail(carry_bundle):
        notice = bundles.notice(bundle, "", "https://o.openonion.ai/h/x", carry_bundle)
        mail = EmailMessage()
        mail["From"], mail["Subject"] = bundle["from"], notice["subject"]
        mail.set_content(notice["text"])
        mail.add_alternative(notice["html"], subtype="html")
        (node.project / "saved.eml").write_bytes(bytes(mail))
        return "saved.eml"

    shown = node.hnode("show", node.hnode("open", mail(True), "--agent", "none")["id"])
    assert (shown["verified"], shown["from"]) == (False, "alice@example.com")
    assert shown["brief"]["user_messages"] == ["Add discount codes"]
    (node.project / "bundle.json").write_text(json.dumps(bundle, indent=2))
    assert node.hnode("open", "bundle.json", "--agent", "none")["id"] == shown["id"]
    assert node.hnode("open", mail(False), status=1)["error"]["code"] == "link_only"
