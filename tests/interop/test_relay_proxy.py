"""A wss:// relay through a real HTTP proxy and a real SOCKS proxy, with curl as the measure."""

import pytest

from harness import eventually
from servers import behind_nginx, free_port, listening

LOGIN = "me:hunter2%2Dx"


class Office:
    """A relay, both proxies, and a node that trusts the relay's authority."""

    def __init__(self, nodes):
        self.operator = nodes("operator")
        self.relay, self.authority, self.port = behind_nginx(self.operator)
        self.http, self.socks, self.closed = (f"127.0.0.1:{free_port()}" for _ in range(3))
        self.logs = [self.tinyproxy(self.http, f"ConnectPort {self.port}")]
        socks = ["-i", "127.0.0.1", "-p", self.socks.split(":")[1], "-u", "me", "-P", "hunter2-x"]
        self.logs.append(self.serve(self.socks, "microsocks", *socks))
        self.alice = nodes("alice")
        self.alice.env["SSL_CERT_FILE"] = str(self.authority)

    def tinyproxy(self, at, rule):
        settings = self.operator.root / "tinyproxy.conf"
        settings.write_text(
            f"Listen 127.0.0.1\nPort {at.split(':')[1]}\nBasicAuth me hunter2-x\n{rule}\n"
        )
        return self.serve(at, "sh", "-c", 'exec tinyproxy -d -c "$0" >&2', settings)

    def serve(self, at, *command):
        server = self.operator.spawn(*command)
        eventually(lambda: listening(int(at.split(":")[1])))
        return server.log

    def tunnels(self):
        """How many tunnels to the relay each proxy has logged."""
        return [log.read_text().count(f":{self.port}") for log in self.logs]

    def join(self, **options):
        return self.alice.hnode("relay", "use", self.relay.join, **options)


@pytest.fixture
def office(nodes):
    return Office(nodes)


def test_the_variables_are_read_as_curl_reads_them(office):
    http, dead = f"http://{LOGIN}@{office.http}", f"http://{office.closed}"

    def route(*command, env):
        before = office.tunnels()
        if office.alice.run(*command, env=env, status=None).returncode:
            return "fails"
        used = [new > old for old, new in zip(before, office.tunnels(), strict=True)]
        return "http" if used[0] else "socks" if used[1] else "direct"

    curl = ["curl", "-s", "--cacert", office.authority, f"https://localhost:{office.port}/"]
    for expected, env in [
        ("direct", {}),
        ("direct", {"http_proxy": dead}),
        ("direct", {"HTTPS_PROXY": dead, "NO_PROXY": "a.test, .LOCALHOST"}),
        ("direct", {"all_proxy": dead, "no_proxy": "*", "NO_PROXY": "a.test"}),
        ("fails", {"HTTPS_PROXY": dead, "NO_PROXY": "host,127.0.0.1"}),
        ("fails", {"HTTPS_PROXY": "gopher://x", "ALL_PROXY": http}),
        ("http", {"HTTPS_PROXY": http, "all_proxy": dead}),
        ("http", {"https_proxy": f"{LOGIN}@{office.http}/", "HTTPS_PROXY": dead}),
        ("http", {"https_proxy": "", "ALL_PROXY": http}),
        ("socks", {"all_proxy": f"socks5://{LOGIN}@{office.socks}", "ALL_PROXY": dead}),
        ("socks", {"HTTPS_PROXY": f"socks5h://{LOGIN}@{office.socks}"}),
    ]:
        ours = route(office.alice.binary, "relay", "use", office.relay.join, env=env)
        assert (ours, route(*curl, env=env)) == (expected, expected), env


def test_a_refusal_is_named_without_the_password(office):
    strict = f"127.0.0.1:{free_port()}"
    office.tinyproxy(strict, "ConnectPort 443")
    for url, words in [
        (f"http://{office.http}", [office.http, "407", "password"]),
        (f"http://me:hunter3@{office.http}", [office.http, "answered 40"]),
        (f"http://{LOGIN}@{strict}", [strict, "403"]),
        (f"socks5h://me:hunter3@{office.socks}", [office.socks, "auth"]),
        (f"socks5://{office.socks}", [office.socks, "auth"]),
        (f"http://{LOGIN}@{office.closed}", [office.closed, "refused"]),
        (f"http://me:x@hunter2@{office.http}", ["percent-encoded"]),
    ]:
        failed = str(office.join(env={"HTTPS_PROXY": url}, status=1))
        assert all(word in failed for word in ["HTTPS_PROXY", *words]), failed
        assert "hunter" not in failed


def test_mail_and_live_calls_pass_a_proxy_that_alone_can_resolve_the_relay(office, nodes):
    hosts = office.operator.root / "nsswitch.conf"
    hosts.write_text("hosts: none\n")
    blind = ["unshare", "-m", "sh", "-c", 'mount --bind "$0" /etc/nsswitch.conf && exec "$@"']
    alice, bob = office.alice, nodes("bob")
    alice.prefix = bob.prefix = [*blind, str(hosts)]
    local = {"ALL_PROXY": f"socks5://{LOGIN}@{office.socks}"}
    assert "socks5h://" in office.join(env=local, status=1)["error"]["message"]

    alice.env["HTTPS_PROXY"] = f"http://{LOGIN}@{office.http}"
    bob.env["ALL_PROXY"] = f"socks5h://{LOGIN}@{office.socks}"
    bob.env["SSL_CERT_FILE"] = str(office.authority)
    for node in alice, bob:
        node.hnode("relay", "use", office.relay.join)
    bob.trust(alice)
    (alice.project / "notes.md").write_text("Notes.\n")
    sent = alice.send(bob.reach, "Through the proxy", "--from-file", "notes.md")
    assert [handoff["id"] for handoff in bob.hnode("inbox")["handoffs"]] == [sent["id"]]
    bob.start("serve", "--respond-with", "tr a-z A-Z")
    assert alice.hnode("input", bob.reach, "ready?")["text"].strip() == "READY?"
