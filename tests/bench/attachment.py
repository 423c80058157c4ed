"""A 200 MiB attachment: its speed when sent directly, and the memory taken through a relay."""

import filecmp
import random
import shutil
from pathlib import Path

from measure import EXAMPLES, HNODE, Machine, Run, ratios, report, scratch

MEBIBYTES = 200
ROUNDS = 5


def main() -> None:
    with scratch() as folder:
        attachment = folder / "capture.bin"
        with attachment.open("wb") as file:
            noise = random.Random(1)
            for _ in range(MEBIBYTES):
                file.write(noise.randbytes(1 << 20))
        direct(folder / "direct", attachment)
        relayed(folder / "relayed", attachment)


def pair(folder: Path) -> tuple[Machine, Machine]:
    sender, recipient = Machine(folder / "sender"), Machine(folder / "recipient")
    recipient.hnode("trust", "add", sender.hnode("init")["address"])
    (sender.home / "notes.md").write_text("The capture is attached.\n")
    return sender, recipient


def draft(sender: Machine, attachment: Path) -> tuple[str, Run]:
    source = ["--from-file", "notes.md", "--attach", attachment]
    run = sender.run(HNODE, "--json", "send", "peer", "Read the capture", *source)
    return sender.hnode("drafts")["drafts"][0]["draft"], run


def direct(folder: Path, attachment: Path) -> None:
    sender, recipient = pair(folder)
    ours, bare = [], []
    with recipient.serving(HNODE, "--json", "serve", "--listen", "127.0.0.1:0") as server:
        address = recipient.hnode("id")["address"]
        sender.hnode("contact", "peer", address, "--direct", server.ready["listen"])
        for _ in range(ROUNDS):
            name, _ = draft(sender, attachment)
            ours.append(sender.run(HNODE, "send", "peer", "--draft", name, "--yes").seconds)
            assert sender.hnode("status", name)["delivery"] == "delivered"
            bare.append(float(sender.run(EXAMPLES / "bare_stream", MEBIBYTES).printed))
    shutil.rmtree(folder)
    report("200 MiB, direct, from approval to receipt, seconds", ours)
    report("200 MiB through a bare libp2p stream, seconds", bare)
    report("200 MiB, direct, share of the bare speed", ratios(bare, ours), at_least=0.5)


def relayed(folder: Path, attachment: Path) -> None:
    sender, recipient = pair(folder)
    with Machine(folder / "relay").relay() as relay:
        recipient.hnode("relay", "use", relay.ready["join"])
        sender.hnode("contact", "peer", recipient.hnode("id")["reach"])
        name, drafting = draft(sender, attachment)
        peaks = {
            "drafting": drafting.mebibytes,
            "sending": sender.run(HNODE, "send", "peer", "--draft", name, "--yes").mebibytes,
            "receiving": recipient.run(HNODE, "inbox").mebibytes,
            "opening": recipient.run(HNODE, "open", name, "--agent", "none").mebibytes,
            "the relay": relay.mebibytes(),
        }
    assert filecmp.cmp(attachment, next(recipient.home.rglob(attachment.name)), shallow=False)
    for who, peak in peaks.items():
        report(f"200 MiB through a relay, peak MiB of {who}", [peak], at_most=64)


if __name__ == "__main__":
    main()
