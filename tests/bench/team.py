"""`inbox` and an offer to all in a team of 200, against a node that is in none."""

import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from measure import HNODE, Machine, ratios, report, scratch

SIZE = int(sys.argv[1]) if len(sys.argv) > 1 else 200
INBOX_ROUNDS = 41
SEND_ROUNDS = 7


def member(home: Path, join: str) -> Machine:
    machine = Machine(home)
    machine.hnode("init", "--name", home.name)
    machine.hnode("relay", "use", join)
    (home / "notes.md").write_text("The tests pass on the branch.\n")
    return machine


def team(folder: Path, admin: Machine) -> list[Machine]:
    """All but the admin, each of whom has joined by a code and holds the whole roster."""
    admin.hnode("team", "create", "acme")
    codes = [admin.hnode("team", "invite", f"m{number}")["code"] for number in range(1, SIZE)]
    members = [Machine(folder / f"m{number}") for number in range(1, SIZE)]
    # Each waits a moment for an admin who might be serving.
    with ThreadPoolExecutor(25) as pool:
        list(pool.map(lambda machine, code: machine.hnode("join", code), members, codes))
    admin.hnode("inbox")
    for machine in [*members, admin]:
        assert len(machine.hnode("team", "list")["members"]) == SIZE
    return members


def send(sender: Machine, to: str) -> float:
    """The seconds from the approval until the relay has every copy."""
    draft = sender.hnode("send", to, "Go on", "--from-file", "notes.md")["draft"]
    return sender.run(HNODE, "send", to, "--draft", draft, "--yes").seconds


def compare_inbox(what: str, machine: Machine, alone: Machine) -> None:
    rounds = [
        [each.run(HNODE, "inbox").seconds for each in (machine, alone)] for _ in range(INBOX_ROUNDS)
    ]
    ours, usual = zip(*rounds, strict=True)
    report(f"inbox {what}, ms", [1000 * seconds for seconds in ours])
    report("the same, against a node in no team", ratios(ours, usual), at_most=2)


def main() -> None:
    with scratch() as folder, Machine(folder / "relay").relay() as relay:
        admin, alone, friend = (
            member(folder / name, relay.ready["join"]) for name in ("admin", "alone", "friend")
        )
        alone.hnode("contact", "friend", friend.hnode("id")["reach"])
        alone.hnode("trust", "add", "friend")
        members = team(folder, admin)
        compare_inbox("of a member", members[-1], alone)
        compare_inbox("of the admin", admin, alone)

        offers, singles = [], []
        for turn in range(SEND_ROUNDS):
            offers.append(send(admin, "team:acme"))
            if turn == 0:
                compare_inbox("with an offer that nobody has fetched", admin, alone)
            singles.append(send(alone, "friend"))
        assert all(machine.hnode("inbox")["total"] == SEND_ROUNDS for machine in members)
    report("one send, ms", [1000 * seconds for seconds in singles])
    report(f"an offer to {SIZE - 1}, ms", [1000 * seconds for seconds in offers])
    report("the offer against one send", ratios(offers, singles), at_most=20)


if __name__ == "__main__":
    main()
