"""Carried code with the real Git LFS, and pull requests through the real gh."""

import json
import re
import socketserver
import threading
from http.server import BaseHTTPRequestHandler
from pathlib import Path

import pytest

GITHUB = "github.localhost"


def test_lfs_pointers_are_named_with_the_command_that_fills_them(alice, bob):
    origin = alice.root / "origin.git"
    alice.run("git", "init", "-q", "--bare", "-b", "main", origin)
    for node in alice, bob:
        node.run("git", "lfs", "install")
        node.run("git", "remote", "add", "origin", f"file://{origin}")
    alice.run("git", "lfs", "track", "*.bin")

    def commit(name):
        (alice.project / name).write_text(f"All of {name}")
        alice.run("sh", "-c", "git add -A && git commit -qm More")

    commit("pushed.bin")
    alice.run("git", "push", "-q", "origin", "main")
    bob.run("git", "fetch", "-q")
    commit("unpushed.bin")
    (alice.project / "untracked.bin").write_text("All of untracked.bin")
    (notes := alice.root / "notes.md").write_text("Notes.\n")
    draft = alice.hnode("send", bob.reach, "Go on", "--from-file", notes, "--with-code")
    assert re.search(r"`git lfs push` \(1\):\s+unpushed.bin", draft["preview"])
    sent = alice.hnode("send", bob.reach, "--draft", draft["draft"], "--yes")

    opened = bob.hnode("open", sent["id"], "--apply", "--agent", "none")
    [warning] = opened["warnings"]
    assert '("pushed.bin", "unpushed.bin")' in warning
    alice.run("git", "lfs", "push", "origin", "main")
    bob.run("sh", "-c", re.findall("`(.*?)`", warning)[0])
    for name in "pushed.bin", "unpushed.bin", "untracked.bin":
        assert (Path(opened["worktree"]) / name).read_text() == f"All of {name}"
    assert not bob.hnode("open", sent["id"], "--apply", "--agent", "none").get("warnings")


@pytest.fixture
def owners(alice):
    """Stands in for GitHub, where each owner in the list has a pull request to acme/shop."""
    listed = []

    def request(number, owner):
        review = {"author": {"login": "r"}, "state": "COMMENTED", "body": f"For {owner}"}
        return {
            "number": number,
            "url": f"http://{GITHUB}/acme/shop/pull/{number}",
            "state": "OPEN",
            "headRefName": "fix",
            "headRepositoryOwner": {"login": owner},
            "isCrossRepository": owner != "acme",
            "reviews": {"nodes": [review]},
        }

    class Api(BaseHTTPRequestHandler):
        def do_POST(self):
            asked = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["variables"]
            here = [asked.get(key) for key in ("owner", "headRefName")] == ["acme", "fix"]
            found = [request(*each) for each in enumerate(listed, 1) if here]
            self.answer({"data": {"repository": {"pullRequests": {"nodes": found}}}})

        def do_GET(self):
            self.answer([])

        def answer(self, body):
            self.wfile.write(b"HTTP/1.0 200 OK\r\nContent-Type: application/json\r\n\r\n")
            self.wfile.write(json.dumps(body).encode())

    socket = alice.root / "api"
    alice.env |= {"GH_HOST": GITHUB, "GH_TOKEN": "dummy"}
    alice.run("gh", "config", "set", "http_unix_socket", socket)
    with socketserver.ThreadingUnixStreamServer(str(socket), Api) as server:
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        yield listed
        server.shutdown()


def test_a_forks_pull_request_is_found_and_a_strangers_is_not(alice, owners):
    def filed():
        state = json.dumps({"goal": "Mend it"})
        return alice.hnode("save", "--state", "-", stdin=state)["ref"]

    def review(ref):
        return alice.hnode("takeover", ref, "--print")["brief"]["review"][1:]

    def remote(verb, name, owner):
        alice.run("git", "remote", verb, name, f"http://{GITHUB}/{owner}/shop.git")

    alice.run("git", "switch", "-qc", "fix")
    remote("add", "origin", "alice")
    remote("add", "upstream", "acme")
    ref = filed()
    owners.append("stranger")
    assert review(ref) == []
    owners.append("acme")
    assert review(ref) == ["r: For acme"]
    owners.append("alice")
    assert review(ref) == ["r: For alice"]

    remote("set-url", "origin", "acme")
    remote("add", "fork", "alice")
    ref = filed()
    assert review(ref) == ["r: For acme"]
    alice.run("git", "update-ref", "refs/remotes/fork/fix", "HEAD")
    assert review(ref) == ["r: For alice"]
    alice.run("git", "config", "branch.fix.pushRemote", "origin")
    assert review(ref) == ["r: For acme"]


def test_a_teammates_fork_is_found_though_it_is_no_remote_here(alice, bob, owners):
    bob.run("git", "fetch", "-q", alice.project, "main:fix")
    bob.run("git", "switch", "-q", "fix")
    for node, owner in (alice, "acme"), (bob, "bob"):
        node.run("git", "remote", "add", "origin", f"http://{GITHUB}/{owner}/shop.git")
        owners.append(owner)
    bob.hnode("share", alice.reach)
    bob.hnode("save", "--state", "-", stdin=json.dumps({"goal": "Mend it"}))
    [session] = alice.hnode("agents")["agents"]
    taken = alice.hnode("takeover", session["id"], "--print")
    assert taken["brief"]["review"][1:] == ["r: For bob"]
