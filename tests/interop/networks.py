"""Network namespaces joined by virtual cables: a switch, routers with NAT, people behind them."""

from __future__ import annotations

import json
import subprocess
from contextlib import ExitStack

from harness import Node, Nodes, Relay

#: Reserved for documentation (RFC 5737).
PUBLIC = "203.0.113"

ROUTER = """
table ip router {
  chain outbound { type nat hook postrouting priority srcnat; oifname "eth0" masquerade %s; }
  chain inbound { type filter hook input priority 0; iifname "eth0" drop; }
  chain through { type filter hook forward priority 0; iifname "eth0" ct state new drop; }
}
"""


class Network:
    """A namespace, which lasts as long as the process that holds it."""

    def __init__(self, cleanup: ExitStack) -> None:
        argv = ["unshare", "--net", "sh", "-c", "echo; read _"]
        holder = subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        cleanup.enter_context(holder)
        assert holder.stdout
        assert holder.stdout.readline(), "no network namespace can be made here"
        self._pid = holder.pid
        self._ports = 0
        self.prefix = ("nsenter", f"--net=/proc/{holder.pid}/ns/net")
        self.run("ip link set lo up && ip link add switch up type bridge")

    def run(self, script: str, stdin: str = "") -> str:
        argv = [*self.prefix, "sh", "-ec", script]
        return subprocess.check_output(argv, input=stdin, text=True)

    def plug(self, other: Network, address: str) -> None:
        """Joins the `eth0` of `other` to this network's switch."""
        self._ports += 1
        port = f"port{self._ports}"
        self.run(f"ip link add {port} up master switch type veth peer eth0 netns {other._pid}")
        other.run(f"ip address add {address}/24 dev eth0 && ip link set eth0 up")

    def received(self) -> int:
        """The bytes that have come in by `eth0`."""
        return int(json.loads(self.run("ip -s -j link show eth0"))[0]["stats64"]["rx"]["bytes"])


def move(node: Node, switch: Network, address: str, cleanup: ExitStack) -> Network:
    """Puts `node` on a machine of its own, plugged into `switch`."""
    machine = Network(cleanup)
    switch.plug(machine, address)
    node.prefix = machine.prefix
    return machine


class Internet:
    """A relay with a public address, and two contacts, each behind a router of their own.

    A friendly router keeps a socket's port. The other sort picks a new one for each destination,
    which defeats hole punching. Both drop all that was not asked for.
    """

    def __init__(self, nodes: Nodes, cleanup: ExitStack, friendly: bool) -> None:
        public, operator = Network(cleanup), nodes("operator")
        self.relay_machine = move(operator, public, f"{PUBLIC}.1", cleanup)
        relay = Relay(operator, listen=f"{PUBLIC}.1:7400")
        self.alice, self.bob = nodes("alice"), nodes("bob")
        for number, node in enumerate((self.alice, self.bob), 2):
            router = Network(cleanup)
            public.plug(router, f"{PUBLIC}.{number}")
            router.run(f"ip address add 192.168.{number}.1/24 dev switch")
            router.run("nft -f -", ROUTER % ("" if friendly else "fully-random"))
            router.run("echo 1 > /proc/sys/net/ipv4/ip_forward")
            for flow in ("tcp_timeout_established", "udp_timeout_stream"):
                router.run(f"echo 30 > /proc/sys/net/netfilter/nf_conntrack_{flow}")
            machine = move(node, router, f"192.168.{number}.2", cleanup)
            machine.run(f"ip route add default via 192.168.{number}.1")
            node.hnode("relay", "use", relay.join)
        self.bob.trust(self.alice)
        self.alice.trust(self.bob)
