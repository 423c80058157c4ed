"""Draws docs/page.png: the page, with a handoff that one node has sent to another."""

import shutil
from collections.abc import Callable
from pathlib import Path

from playwright.sync_api import Page, expect

from browsers import follow, notes, press, share_repository
from harness import HNODE, Nodes, Relay

BRIEF = """Done means that an expired code is refused, and that `pytest` passes.

## Where it stands

Percentage and fixed codes work in `cart.py`. Expiry is half written.

### Verified

- passed: `pytest tests/test_cart.py` (14 tests)
- failed: `pytest tests/test_expiry.py`: a code still works at 00:00 UTC

### Next steps

- Compare with the shop's time zone in `Code.is_valid`, not with UTC.

## Decided

- Keep money in integer cents, since floats lost a cent on 3 × 19.99 (turn 2)

## Rejected

- Stacking two codes: finance cannot reconcile them (turn 3)

### Turn 1: user

> Add discount codes to the cart.

### Turn 2: user

> Floats lose a cent on 3 × 19.99. Use integer cents.

### Turn 3: user

> No stacking. Finance cannot reconcile it.
"""


def test_draw(ui: Callable[..., Page], nodes: Nodes, relay: Relay) -> None:
    sender, reader = nodes("checkout", relay), nodes("payments")
    sender.project = sender.project.rename(sender.home / "shop")
    # An ordinary installation, so that the command is as short as most people see it.
    reader.run("mount", "-t", "tmpfs", "none", "/srv")
    reader.project = Path(shutil.move(reader.project, "/srv/shop"))
    reader.binary = shutil.copy(HNODE, "/srv/hnode")
    reader.env["PATH"] = f"/srv:{reader.env['PATH']}"
    del reader.env["HNODE_HOME"]
    reader.hnode("init", "--name", "payments")
    reader.hnode("relay", "use", relay.join)
    for node, name, other in (sender, "payments", reader), (reader, "checkout", sender):
        node.trust(other)
        node.hnode("contact", name, other.reach)
    share_repository(sender, reader, {"cart.py": "TAX = 19\n"})
    (sender.project / "cart.py").write_text("TAX = 19\nCODES = {}\n")
    flags = [*notes(sender, BRIEF), "--with-code"]
    sent = sender.send("payments", "Finish the discount codes", *flags)["id"]
    sender.send("payments", "Review the refund rules", *notes(sender, "They changed."))

    page = ui(reader, viewport={"width": 1280, "height": 900})
    follow(page, "Finish the discount")
    press(page, "Accept")
    page.get_by_label("Your message").fill("Does a code that expires mid-checkout still count?")
    press(page, "Ask")
    expect(page.locator("#timeline")).to_contain_text("You asked")
    sender.hnode("answer", sent, "Yes, if it was valid when it was entered.")
    expect(page.locator("#timeline")).to_contain_text("if it was valid")
    expect(page.get_by_role("link", name="Inbox")).to_have_text("Inbox 1")
    page.locator("h1").click()
    page.screenshot(path=Path(__file__).parents[2] / "docs/page.png")
