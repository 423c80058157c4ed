"""Teams and vouchers beside the first release: on its relay, on its store, and with its nodes."""

from harness import Relay
from releases import NEW, OLD


def names(node):
    return [member["name"] for member in node.hnode("team", "list")["members"]]


def assert_reaches(sender, name, recipient):
    (sender.project / "notes.md").write_text("Totals are in cents.\n")
    sent = sender.send(name, "Finish the codes", "--from-file", "notes.md")
    assert sent["id"] in [handoff["id"] for handoff in recipient.hnode("inbox")["handoffs"]]


def plan(relay, operator, node):
    listed = operator.hnode("relay", "members", "--data", relay.data)["members"]
    return {row["address"]: row["plan"] for row in listed}.get(node.address)


def test_a_team_on_an_old_relay_asks_for_the_join_string_and_works_with_it(nodes):
    operator = nodes("operator", binary=OLD)
    relay = Relay(operator)
    ann, bo, cy = nodes("ann", relay), nodes("bo", relay), nodes("cy")
    ann.hnode("team", "create", "acme")
    invited = ann.run(NEW, "team", "invite", "bo")
    said = invited.stdout + invited.stderr
    assert "older release" in said
    assert "join string" in said
    assert relay.join not in said
    [code] = {word for word in said.split() if word.startswith("hnode-team-")}
    assert "join string" not in str(bo.hnode("join", code))

    assert "join string" in str(cy.hnode("join", ann.hnode("team", "invite", "cy")["code"]))
    assert plan(relay, operator, cy) == "reply"
    cy.hnode("relay", "use", relay.join)
    assert names(ann) == names(bo) == names(cy) == ["ann", "bo", "cy"]
    assert_reaches(bo, "cy", cy)
    ann.hnode("team", "remove", "cy")
    assert (names(bo), plan(relay, operator, cy)) == (["ann", "bo"], "member")


def test_a_team_on_an_old_open_relay_needs_no_join_string(nodes):
    operator = nodes("operator", binary=OLD)
    relay, ann, bo = Relay(operator, "--open"), nodes("ann"), nodes("bo")
    ann.hnode("relay", "use", relay.host)
    ann.hnode("team", "create", "acme", "--as", "ann")
    invited = ann.hnode("team", "invite", "bo")
    assert "join string" not in str([invited, bo.hnode("join", invited["code"])])
    assert (names(ann), plan(relay, operator, bo)) == (["ann", "bo"], "member")
    assert_reaches(ann, "bo", bo)


def test_an_upgraded_relay_takes_vouchers_and_keeps_its_old_nodes(nodes):
    operator = nodes("operator", binary=OLD)
    relay = Relay(operator)
    ann, old, bo = nodes("ann", relay), nodes("old", relay, OLD), nodes("bo")
    ann.hnode("team", "create", "acme")
    relay.server.stop()
    operator.binary = NEW
    relay = Relay(operator, listen=relay.host)

    invited = ann.run(NEW, "team", "invite", "bo").stdout
    assert "must be upgraded first" in invited
    [code] = {word for word in invited.split() if word.startswith("hnode-team-")}
    assert "starts with hnode-invite-" in old.run(OLD, "join", code, status=1).stderr
    bo.hnode("join", code)
    assert (names(ann), plan(relay, operator, bo)) == (["ann", "bo"], "member")
    for sender, recipient in (old, bo), (bo, old):
        recipient.trust(sender)
        assert_reaches(sender, recipient.reach, recipient)


def test_a_code_that_was_signed_while_an_old_relay_was_down_says_what_is_needed(nodes):
    operator = nodes("operator", binary=OLD)
    relay = Relay(operator)
    ann, bo = nodes("ann", relay), nodes("bo")
    ann.hnode("team", "create", "acme")
    relay.server.stop()
    code = ann.hnode("team", "invite", "bo")["code"]
    relay = Relay(operator, listen=relay.host)
    said = str(bo.hnode("join", code, status=None))
    assert "older release" in said
    assert "join string" in said
