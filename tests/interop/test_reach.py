"""Live calls from behind routers, and on a local network with no relay."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from harness import Nodes, eventually
from networks import Internet, Network, move
from scripted_model import Model

TEXT = "one two\n" * (1 << 19)
#: Past the two minutes at which libp2p would cut a circuit.
LONG_SECONDS = 125


@pytest.fixture
def cleanup():
    with ExitStack() as stack:
        yield stack


@pytest.fixture(scope="session")
def long_call(tmp_path_factory):
    """Goes on while the other tests run."""
    with ThreadPoolExecutor() as pool, ExitStack() as cleanup:
        nodes = Nodes(tmp_path_factory.mktemp("long-call"), cleanup.enter_context(Model()), cleanup)
        net = Internet(nodes, cleanup, friendly=False)
        responder = f"cat > part; mv part heard; sleep {LONG_SECONDS}; tr a-z A-Z < heard"
        net.bob.start("serve", "--respond-with", responder)

        def call():
            start = time.monotonic()
            reply = net.alice.hnode("input", net.bob.reach, "-", stdin=TEXT, timeout=330)
            return reply, time.monotonic() - start

        yield net, pool.submit(call)


@pytest.mark.first
def test_four_mebibytes_pass_two_unfriendly_routers(long_call):
    net, call = long_call
    heard = net.bob.project / "heard"
    eventually(lambda: heard.exists() or (call.done() and call.result()))
    assert heard.stat().st_size == len(TEXT) == 4 << 20


@pytest.mark.last
def test_their_reply_comes_through_the_relay_over_two_minutes_later(long_call):
    net, call = long_call
    reply, seconds = call.result()
    assert (reply["route"], reply["text"] == TEXT.upper()) == ("relay", True)
    assert seconds > LONG_SECONDS
    assert net.relay_machine.received() > 2 * len(TEXT)


def test_behind_friendly_routers_the_call_goes_direct(nodes, cleanup):
    net = Internet(nodes, cleanup, friendly=True)
    net.bob.start("serve", "--respond-with", "cat")
    reply = net.alice.hnode("input", net.bob.reach, "-", stdin=TEXT)
    assert (reply["route"], reply["text"] == TEXT) == ("direct", True)
    assert net.relay_machine.received() < len(TEXT) / 10


def test_nodes_on_one_bridge_find_each_other_with_no_relay_if_they_ask_to(nodes, cleanup):
    bridge, people = Network(cleanup), [nodes(name) for name in ("alice", "bob", "quiet")]
    alice, bob, quiet = people
    for number, node in enumerate(people, 1):
        move(node, bridge, f"192.168.0.{number}", cleanup)
        node.trust(bob if node is alice else alice)
    quiet.start("serve", "--respond-with", "cat")
    for node in (alice, bob):
        node.start("serve", "--lan", "--respond-with", "cat")
    for caller, callee in ((alice, bob), (bob, alice)):
        eventually(lambda caller=caller: caller.hnode("trust", "list")["peers"][0]["direct"])
        reply = caller.hnode("input", callee.address, "hello")
        assert (reply["text"], reply["route"]) == ("hello", "direct")
    assert alice.hnode("input", quiet.address, "hello", status=1)["error"]["code"] == "no_route"

    (alice.project / "notes.md").write_text("Half done.\n")
    assert alice.send(bob.address, "Go on", "--from-file", "notes.md")["delivery"] == "delivered"
