"""The Python and TypeScript packages, as programs use them."""

import json
import os
import shutil
import signal
import sys
import textwrap
from pathlib import Path

import pytest

from harness import HNODE, eventually

HERE = Path(__file__).parent
PACKAGES = HERE.parents[1] / "node/packages"
MODULES = Path(os.environ["HNODE_INTEROP_CACHE"]) / "npm/node_modules"
TOKEN = "gh" + "p_" + "q7Zk" * 4 + "R2mX9vLw" * 2 + "a1B4"
#: The end of a streamed text waits if a key of the node happens to start so. Its start does not.
HANGS = "sleep 600 & echo $! > pid.new; mv pid.new pid; echo Begun. Now it waits.; wait"
LANGUAGES = ["python", "typescript"]


@pytest.fixture
def install():
    """Gives a person both packages from the source, and returns their Python."""

    def install(node):
        (node.root / "bin").mkdir()
        (node.root / "bin/hnode").symlink_to(HNODE)
        node.env["PATH"] = f"{node.root}/bin:{node.env['PATH']}"
        node.env["PYTHONPATH"] = str(PACKAGES / "python")
        node.env["PYTHONDONTWRITEBYTECODE"] = "1"
        shutil.copytree(PACKAGES / "npm", node.project / "node_modules/hnode")
        return sys.executable

    return install


@pytest.fixture
def program(install):
    """The command that runs a source file, or the lines of one, as a person."""
    pythons = {}

    def program(node, language, source):
        if node not in pythons:
            pythons[node] = install(node)
        text = source.read_text() if isinstance(source, Path) else textwrap.dedent(source)
        if language == "python":
            (node.project / "main.py").write_text(text)
            return [pythons[node], "main.py"]
        (node.project / "main.mts").write_text(text)
        types = ["--typeRoots", MODULES / "@types", "--types", "node", "--skipLibCheck"]
        node.run("tsc", "--strict", "--module", "nodenext", *types, "main.mts")
        return ["node", "main.mjs"]

    return program


def lines(done):
    return [json.loads(line) for line in done.stdout.splitlines()]


def is_alive(pid):
    try:
        return ") Z " not in Path(f"/proc/{pid}/stat").read_text()
    except (FileNotFoundError, ProcessLookupError):
        return False


def child_of(server):
    lists = Path(f"/proc/{server.process.pid}/task").glob("*/children")
    [child] = " ".join(it.read_text() for it in lists).split()
    return int(child)


@pytest.mark.parametrize(("hosts", "calls"), [LANGUAGES, LANGUAGES[::-1]])
def test_a_streamed_conversation_with_a_file_goes_through_a_relay(
    alice, bob, program, hosts, calls
):
    source = {"python": HERE / "talk.py", "typescript": HERE / "talk.mts"}
    assert bob.spawn(*program(bob, hosts, source[hosts]), "host").ready["address"] == bob.address
    (alice.project / "说明 1.txt").write_text("café\n")
    talk = program(alice, calls, source[calls])
    for _ in "this conversation", "and another":
        assert lines(alice.run(*talk, bob.reach, "说明 1.txt")) == [
            {"first": "Turn 1.\n", "text": "Turn 1.\nBye.", "files": []},
            {
                "first": "Turn 2.\n",
                "text": "Turn 2.\nRead 说明 1.txt.\nBye.",
                "files": [["shouted.txt", "CAFÉ\n"]],
            },
            {"first": "Turn 3.\n", "text": "Turn 3.\nBye.", "files": []},
        ]
        for heard in alice.project.glob("heard-*"):
            heard.unlink()


ERRORS = {
    "python": """
        import json, sys, hnode
        who, token = sys.argv[1:]
        for whom, text, kind in [
            (who, token, hnode.SecretFound), ("nobody", "Hi", hnode.NotFound),
            (who, "fail", hnode.RemoteFailed), (who, "x" * (33 << 20), hnode.TooLarge),
            (who, "half \\ud83d", hnode.HnodeError),
        ]:
            try:
                hnode.connect(whom).input(text)
            except kind as error:
                print(json.dumps([error.code, error.next.split()[0]]))
        print(json.dumps(hnode.connect(who).input("still here").text))
    """,
    "typescript": """
        import { connect, HnodeError } from "hnode";
        const [who, token] = process.argv.slice(2);
        const calls = [[who, token], ["nobody", "Hi"], [who, "fail"], [who, "x".repeat(33 << 20)]];
        for (const [whom, text] of calls) {
          await connect(whom).input(text).catch((error) => {
            if (!(error instanceof HnodeError)) throw error;
            console.log(JSON.stringify([error.code, error.next.split(" ")[0]]));
          });
        }
        console.log(JSON.stringify((await connect(who).input("still here \\ud83d")).text));
    """,
}


@pytest.mark.parametrize("language", LANGUAGES)
def test_an_error_is_typed_and_names_the_next_step(alice, bob, program, language):
    bob.start("serve", "--respond-with", "grep -v fail")
    *errors, last = lines(alice.run(*program(alice, language, ERRORS[language]), bob.reach, TOKEN))
    codes = ["secret_found", "unknown_name", "remote_failed", "too_large"]
    assert errors == [[code, "hnode"] for code in codes + ["usage"] * (language == "python")]
    assert last.startswith("still here")


WAITS = {
    "python": """
        import json, sys, hnode
        try:
            for piece in hnode.connect(sys.argv[1]).stream("Hi"):
                print(json.dumps({"piece": piece}), flush=True)
                if sys.argv[2:]:
                    break
            input_ended = open(sys.argv[2]).read()
        except hnode.NodeExited as error:
            print(error.code, len(hnode.Node().inbox()))
    """,
    "typescript": """
        import { readFile } from "node:fs/promises";
        import { connect, HnodeError, Node } from "hnode";
        const [who, pipe] = process.argv.slice(2);
        try {
          for await (const piece of connect(who).stream("Hi")) {
            console.log(JSON.stringify({ piece }));
            if (pipe) break;
          }
          await readFile(pipe);
        } catch (error) {
          console.log((error as HnodeError).code, (await new Node().inbox()).length);
        }
    """,
}


@pytest.mark.parametrize("language", LANGUAGES)
@pytest.mark.parametrize("ends", ["the loop", "the parent", "the child"])
def test_a_responder_is_stopped_when_its_call_is_given_up(alice, bob, program, language, ends):
    bob.start("serve", "--respond-with", HANGS)
    os.mkfifo(alice.project / "pipe")
    argv = [*program(alice, language, WAITS[language]), bob.reach, *["pipe"] * (ends == "the loop")]
    caller = alice.spawn(*argv)
    assert caller.ready["piece"].startswith("Begun.")
    child = child_of(caller)
    if ends == "the parent":
        caller.process.kill()
        eventually(lambda: not is_alive(child))
    elif ends == "the child":
        os.kill(child, signal.SIGKILL)
        assert caller.process.stdout.read() == "node_exited 0\n"
        # Over a punched hole, the other node learns of it only by the silence.
        return
    eventually(lambda: not is_alive((bob.project / "pid").read_text().strip()))
    assert ends != "the loop" or is_alive(child)


HANDLERS = {
    "python": """
        import asyncio, json, pathlib, hnode
        async def endless():
            try:
                while True:
                    yield "And more. " * 1000
            finally:
                pathlib.Path("closed").touch()
        async def later():
            return await asyncio.sleep(0, "Later.")
        async def cancelled():
            raise asyncio.CancelledError
        ways = {"plain": lambda: "Plain.", "async": later, "list": lambda: ["A ", "😀."],
                "raise": cancelled, "wrong": lambda: 7, "endless": endless}
        ready = lambda it: print(json.dumps(it._asdict()), flush=True)
        hnode.host(lambda call: ways[call.text](), ready=ready)
    """,
    "typescript": """
        import { writeFileSync } from "node:fs";
        import { host } from "hnode";
        function* endless() {
          try { for (;;) yield "And more. ".repeat(1000); } finally { writeFileSync("closed", ""); }
        }
        const ways: Record<string, () => any> = {
          plain: () => "Plain.", async: async () => "Later.", list: () => "A 😀.".split(""),
          raise: () => JSON.parse("{"), wrong: () => 7, endless,
        };
        await host((call) => ways[call.text](), { ready: (it) => console.log(JSON.stringify(it)) });
    """,
}


@pytest.mark.parametrize("language", LANGUAGES)
def test_a_handler_of_any_shape_answers_and_a_failure_ends_only_its_call(
    nodes, relay, alice, bob, program, language
):
    server = bob.spawn(*program(bob, language, HANDLERS[language]))
    alice.hnode("contact", "bob", bob.address, "--direct", server.ready["listen"])
    for way, code in [
        ("raise", "remote_failed"),
        ("wrong", "remote_failed"),
        ("endless", "too_large"),
    ]:
        assert alice.hnode("input", "bob", way, status=1)["error"]["code"] == code
    eventually((bob.project / "closed").exists)
    assert "the handler failed" in server.log.read_text()
    for way, text in [("plain", "Plain."), ("async", "Later."), ("list", "A 😀.")]:
        assert alice.hnode("input", "bob", way)["text"] == text
    refused = nodes("stranger", relay).hnode("input", bob.reach, "plain", status=1)
    assert refused["error"]["code"] == "not_permitted"


HANDOFFS = {
    "python": """
        import json, sys, hnode
        alice, bob = hnode.Node(), hnode.Node(sys.argv[2])
        draft = alice.draft(sys.argv[1], "Finish the cart", files=["notes.txt"])
        sent = alice.send(draft)
        assert bob.wait(timeout=100)
        [got] = bob.inbox()
        brief = bob.show(got.id)
        bob.ask(got.id, "Which cart?")
        assert alice.wait(sent.id, timeout=100)
        alice.answer(sent.id, alice.status(sent.id).events[0].text.replace("Which", "That"))
        assert bob.wait(got.id, timeout=100)
        work = bob.done(got.id, bob.status(got.id).events[-1].text)
        print(json.dumps([draft.text, brief.text, brief.files[0].read_text(), work.events[-1].text,
                          alice.sent()[0].work, bob.address]))
        bob.close()
    """,
    "typescript": """
        import { ok } from "node:assert";
        import { readFileSync } from "node:fs";
        import { Node } from "hnode";
        const [alice, bob] = [new Node(), new Node({ home: process.argv[3] })];
        const files = ["notes.txt"];
        const draft = await alice.draft(process.argv[2], "Finish the cart", { files });
        const sent = await alice.send(draft);
        ok(await bob.wait(undefined, { timeout: 100 }));
        const [got] = await bob.inbox();
        const brief = await bob.show(got.id);
        await bob.ask(got.id, "Which cart?");
        ok(await alice.wait(sent.id, { timeout: 100 }));
        const [question] = (await alice.status(sent.id)).events;
        await alice.answer(sent.id, question.text.replace("Which", "That"));
        ok(await bob.wait(got.id, { timeout: 100 }));
        const work = await bob.done(got.id, (await bob.status(got.id)).events[1].text);
        console.log(JSON.stringify([draft.text, brief.text, readFileSync(brief.files[0], "utf8"),
          work.events[2].text, (await alice.sent())[0].work, await bob.address()]));
        await bob.close();
    """,
}


@pytest.mark.parametrize("language", LANGUAGES)
def test_a_program_drafts_sends_lists_answers_and_waits(alice, bob, program, language):
    (alice.project / "notes.txt").write_text("Mind the tax.")
    argv = [*program(alice, language, HANDOFFS[language]), bob.reach, bob.hnode_home]
    [[draft, brief, *rest]] = lines(alice.run(*argv))
    assert "Finish the cart" in draft
    assert brief.startswith("<<<UNTRUSTED")
    assert "Finish the cart" in brief
    assert rest == ["Mind the tax.", "That cart?", "done", bob.address]


def test_the_async_forms_overlap_and_cancel(alice, bob, program):
    bob.start(
        "serve", "--respond-with", f'read word; [ "$word" != hang ] || {{ {HANGS}; }}; echo $word'
    )
    source = """
        import asyncio, sys, hnode
        async def main():
            bob = hnode.connect(sys.argv[1])
            begun = asyncio.Event()
            async def hang():
                async for _ in bob.stream("hang"):
                    begun.set()
            hanging = asyncio.create_task(hang())
            await begun.wait()
            replies = await asyncio.gather(*map(bob.input_async, ["a", "b"]))
            print(*(reply.text for reply in replies), sep="", end="")
            hanging.cancel()
            while open(f"/proc/{open(sys.argv[2]).read().strip()}/stat").read().split()[2] != "Z":
                await asyncio.sleep(0.05)
        try:
            asyncio.run(main())
        except (FileNotFoundError, ProcessLookupError):
            pass
    """
    done = alice.run(*program(alice, "python", source), bob.reach, bob.project / "pid")
    assert done.stdout == "a\nb\n"


def test_a_fork_neither_cancels_a_call_nor_keeps_the_child_alive(alice, bob, program):
    bob.start("serve", "--respond-with", "echo Begun.; until [ -e on ]; do sleep 0.05; done; cat")
    source = """
        import os, sys, hnode
        with hnode.Node() as node:
            pieces = iter(node.connect(sys.argv[1]).stream("Whole."))
            next(pieces)
            if os.fork() == 0:
                sys.exit(len(node.inbox()))
            assert os.wait()[1] == 0
            open(sys.argv[2], "w").close()
            print(*pieces, flush=True)
            closed, closing = os.pipe()
            if os.fork() == 0:
                os.close(closing)
                os._exit(len(os.read(closed, 1)))
    """
    done = alice.run(*program(alice, "python", source), bob.reach, bob.project / "on")
    assert done.stdout == "Whole.\n"


def test_an_interrupt_ends_a_host_whose_handler_never_returns(alice, bob, program):
    source = """
        import pathlib, signal, threading, hnode
        signal.signal(signal.SIGINT, signal.default_int_handler)
        def hang(call):
            pathlib.Path("begun").touch()
            threading.Event().wait()
        hnode.host(hang, ready=lambda _: print("{}", flush=True))
    """
    server = bob.spawn(*program(bob, "python", source))
    assert server.ready == {}
    alice.spawn(HNODE, "input", bob.reach, "Hi")
    eventually((bob.project / "begun").exists)
    server.process.send_signal(signal.SIGINT)
    eventually(lambda: server.process.poll() is not None)


@pytest.mark.parametrize("language", LANGUAGES)
def test_the_example_answers_with_its_framework_and_remembers(alice, bob, model, program, language):
    examples = {"python": "python/examples/reviewer.py", "typescript": "npm/examples/reviewer.mts"}
    (bob.home / "node_modules").symlink_to(MODULES)
    if language == "typescript":
        bob.env["ANTHROPIC_BASE_URL"] += "/v1"
    model.on("Read this", "It leaks.", toolless=True)
    model.on("Where?", "In the cache.", toolless=True)
    server = bob.spawn(*program(bob, language, PACKAGES / examples[language]))
    assert bob.address in server.process.stdout.readline()
    (alice.project / "fix.patch").write_text("+cache.keep(all)")
    first = alice.hnode("input", bob.reach, "Read this", "--attach", "fix.patch")
    second = alice.hnode("input", bob.reach, "Where?", "--conversation", first["conversation"])
    assert (first["text"], second["text"]) == ("It leaks.", "In the cache.")
    assert all(it in json.dumps(model.requests[-1]) for it in ["cache.keep(all)", "It leaks."])
