"""The email route against a real SMTP server and Dovecot."""

import random
import re
import sqlite3
from contextlib import ExitStack, closing
from email.message import EmailMessage
from email.utils import make_msgid

import pytest

from harness import HNODE, eventually
from mail_samples import BOB, BOUNCES, away, reply_to, report
from mail_servers import HOST, PASSWORD, SIZE_LIMIT, TOKEN, Provider
from mail_tamper import Tamper

TASK = (
    "Finish the 折扣码 <discount> codes, and then the expiry dates that were left over from Friday"
)


@pytest.fixture
def cleanup():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def provider(nodes, cleanup):
    return Provider(nodes("provider"), cleanup)


@pytest.fixture
def sender(nodes, provider):
    node = nodes("alice")
    node.hnode("init", "--name", 'Alice "艾丽丝", Ltd.')
    provider.set_up(node, "alice")
    return node


def send(node, *flags, **options):
    (node.project / "notes.md").write_text("The tests pass.\n.\nFrom here on, 全部通过.\n")
    draft = node.hnode("send", BOB, TASK, "--from-file", "notes.md", *flags)
    assert "signed but not encrypted" in draft["preview"]
    return node.hnode("send", BOB, "--draft", draft["draft"], "--yes", **options)


def events(node, handoff):
    return [(each["kind"], each["text"]) for each in node.hnode("status", handoff)["events"]]


def retry(node, handoff, **options):
    """Lets the pause before the next try pass."""
    with closing(sqlite3.connect(node.hnode_home / "node.db")) as db, db:
        db.execute("UPDATE outbox SET due = 0")
    return node.hnode("status", handoff, **options)


def set_email(node, name, value):
    config = node.hnode_home / "config.toml"
    others = re.sub(rf"(?m)^{name} = .*\n", "", config.read_text())
    config.write_text(f"{others}{name} = '{value}'\n")


def tampered(node, protocol, provider, cleanup):
    tamper = Tamper((HOST, getattr(provider, protocol)), cleanup)
    set_email(node, protocol, tamper.setting)
    return tamper


def warnings(node, *command, **options):
    return "\n".join(node.hnode(*command or ["inbox"], **options).get("warnings", []))


def waiting(node):
    return [(each["id"], each["why"]) for each in node.hnode("inbox")["waiting"]]


def end_pauses(node):
    with closing(sqlite3.connect(node.hnode_home / "node.db")) as db, db:
        pauses = "key LIKE 'outage %' OR key LIKE 'imap put off %'"
        for key, value in db.execute(f"SELECT key, value FROM meta WHERE {pauses}").fetchall():
            long_ago = re.sub(r'"time":\d+', '"time":0', value)
            db.execute("UPDATE meta SET value = ? WHERE key = ?", [long_ago, key])


def assert_no_defects(mail):
    for part in mail.walk():
        assert not part.defects
        assert not [defect for value in part.values() for defect in value.defects]


def test_a_person_reads_replies_and_is_answered(provider, sender):
    (sender.project / "说明.txt").write_bytes(b"caf\xe9\r\n")
    sent = send(sender, "--attach", "说明.txt")
    assert (sent["delivery"], sent["route"]) == ("stored", "email")
    assert "250 2.0.0 queued as 4711" in sender.run(HNODE, "status", sent["id"]).stdout

    [mail] = provider.mails("bob")
    assert_no_defects(mail)
    assert mail["Subject"] == f"[hnode] {TASK}"
    assert mail["From"].addresses[0].display_name == 'Alice "艾丽丝", Ltd.'
    for kind in ("plain", "html"):
        body = mail.get_body([kind]).get_content()
        marks = ["Handoff: ", "全部通过", "To continue with an AI", "To just reply", "BEGIN HNODE"]
        places = [body.index(mark) for mark in ["To answer, reply to this mail.", *marks]]
        assert places == sorted(places)
    files = {part.get_filename(): part.get_content() for part in mail.iter_attachments()}
    assert files["说明.txt"] == b"caf\xe9\r\n"

    reply = EmailMessage()
    reply["From"], reply["Subject"] = f"Bob <{BOB}>", "A subject of his own"
    reply["Message-ID"], reply["In-Reply-To"] = make_msgid(domain="example.com"), mail["Message-ID"]
    quoted = "".join(f"> {line}\n" for line in mail.get_body(["plain"]).get_content().splitlines())
    reply.set_content(f"7 天还是 30 天?\n\nOn Friday, Alice wrote:\n{quoted}", charset="gb18030")
    provider.deliver("alice", bytes(reply))
    provider.deliver("alice", b"From: shop@example.com\nSubject: Offers\nMessage-ID: <1@x>\n\nBuy")
    assert sender.hnode("inbox")["handoffs"] == []
    assert events(sender, sent["id"]) == [("question", "7 天还是 30 天?")]

    sender.hnode("answer", sent["id"], "30 天")
    answer = provider.mails("bob")[1]
    assert_no_defects(answer)
    assert answer["In-Reply-To"] == reply["Message-ID"]
    assert mail["Message-ID"] in answer["References"]
    assert answer.get_body(["plain"]).get_content().startswith("30 天")
    assert events(sender, sent["id"]) == [("question", "7 天还是 30 天?"), ("answer", "30 天")]
    assert len(provider.mails("alice")) == 2


def test_two_nodes_work_by_mail_alone(nodes, provider, sender):
    bob = nodes("bob")
    provider.set_up(bob, "bob", starttls=False)
    handoff = send(sender)["id"]
    assert (bob.hnode("inbox")["handoffs"], bob.hnode("inbox")["requests"]) == ([], 1)
    bob.trust(sender)
    [item] = bob.hnode("inbox")["handoffs"]
    assert (item["id"], item["from"], item["verified"]) == (handoff, sender.address, True)

    bob.hnode("accept", handoff)
    bob.hnode("ask", handoff, "7 or 30 days?")
    status = sender.hnode("status", handoff)
    assert status["work"] == "offered"
    assert [claim["from"]["address"] for claim in status["claims"]] == [bob.address]
    sender.hnode("answer", handoff, "30")
    assert events(bob, handoff)[-1] == ("answer", "30")

    sender.trust(bob)
    sender.start("serve", "--listen", "127.0.0.1:0")
    bob.hnode("done", handoff, "Merged")
    with closing(sqlite3.connect(sender.hnode_home / "node.db")) as db:
        eventually(lambda: db.execute("SELECT 1 FROM handoffs WHERE work = 'done'").fetchall())
    assert [kind for kind, _ in events(sender, handoff)] == ["accept", "question", "answer", "done"]
    for mail in provider.mails("alice") + provider.mails("bob"):
        assert_no_defects(mail)


def test_a_wrong_password_is_named_and_loses_nothing(provider, sender):
    wrong = {"HNODE_EMAIL_PASSWORD": "not-the-password"}
    kept = send(sender, env=wrong, status=75)
    assert "refused the login (535" in kept["problem"]
    assert "HNODE_EMAIL_PASSWORD" in kept["problem"]
    assert "not-the-password" not in str(kept)
    assert "login ([AUTHENTICATIONFAILED] Authentication failed.)" in warnings(sender, env=wrong)
    assert provider.mails("bob") == []
    assert retry(sender, kept["id"], env={"HNODE_EMAIL_PASSWORD": PASSWORD})["delivery"] == "stored"
    assert len(provider.mails("bob")) == 1


def test_a_temporary_refusal_stays_in_the_outbox(provider, sender):
    provider.refusals.append("451 4.7.1 Greylisted")
    kept = send(sender, status=75)
    assert "cannot take the mail now (451 4.7.1 Greylisted)" in kept["problem"]
    assert (kept["delivery"], provider.mails("bob")) == ("queued", [])
    assert [retry(sender, kept["id"])["delivery"] for _ in range(2)] == ["stored", "stored"]
    assert len(provider.mails("bob")) == 1


def test_a_final_refusal_keeps_the_handoff(provider, sender):
    provider.refusals.append("550 5.1.1 No such user")
    refused = send(sender, status=1)
    assert refused["error"]["code"] == "mail_refused"
    assert "550 5.1.1 No such user" in refused["error"]["message"]
    [kept] = sender.hnode("status")["handoffs"]
    assert (kept["delivery"], provider.logins) == ("expired", 1)
    assert sender.hnode(*refused["next"].split()[1:-2])["delivery"] == "stored"

    provider.refusals.append("554 5.7.1 Looks like spam")
    refused = sender.hnode("ask", kept["id"], "Any news?", status=1)
    assert "554 5.7.1 Looks like spam" in refused["error"]["message"]
    assert events(sender, kept["id"]) == [("question", "Any news?")]
    assert len(provider.mails("bob")) == 1
    assert not sender.hnode(*refused["next"].split()[1:])["undelivered"]
    assert "Any news?" in provider.mails("bob")[1].get_body(["plain"]).get_content()


def test_a_refusal_that_comes_later_waits_for_the_owner(provider, sender):
    provider.refusals += ["451 4.7.1 Greylisted", "550 5.2.2 Over quota"]
    handoff = send(sender, status=75)["id"]
    assert "that mailbox is full (550 5.2.2 Over quota)" in warnings(sender)
    assert waiting(sender) == [(handoff, "undelivered")]
    assert provider.logins == 2


def test_each_kind_of_bounce_fails_the_delivery_until_it_is_sent_again(provider, sender):
    handoff = send(sender)["id"]
    for count, bounce in enumerate(BOUNCES, 1):
        mails = provider.mails("bob")
        assert len(mails) == count
        provider.deliver("alice", bounce(mails[-1]))
        assert waiting(sender) == [(handoff, "undelivered")], bounce
        status = sender.hnode("status", handoff)
        assert (status["delivery"], status["events"]) == ("expired", [])
        assert "550 5.1.1 Nobody here" in status["problem"]
        assert sender.hnode("status", handoff, "--resend")["delivery"] == "stored"
    assert (waiting(sender), len(provider.mails("bob"))) == ([], len(BOUNCES) + 1)


def test_no_automatic_mail_is_the_answer(provider, sender):
    handoff = send(sender)["id"]
    sender.hnode("ask", handoff, "Any news?")
    question = provider.mails("bob")[1]
    provider.append("alice", report(question, "delayed"))
    provider.append("alice", away(question))
    assert re.search("still trying.*\n.*an automatic reply", warnings(sender))
    assert waiting(sender) == []
    provider.append("alice", reply_to(question, "Tomorrow"))
    assert events(sender, handoff) == [("question", "Any news?"), ("answer", "Tomorrow")]


def test_an_oversize_mail_can_go_as_a_file(nodes, provider, sender):
    content = random.Random(1).randbytes(SIZE_LIMIT)
    (sender.project / "big.bin").write_bytes(content)
    refused = send(sender, "--attach", "big.bin", status=1)
    assert refused["error"]["code"] == "too_large"
    assert f"too large for {HOST}" in refused["error"]["message"]
    sender.hnode(*refused["next"].split()[1:])
    opened = nodes("bob").hnode("open", sender.project / "handoff.eml", "--agent", "none")
    assert (sender.project / opened["dir"] / "files/big.bin").read_bytes() == content
    assert (retry(sender, opened["id"])["queued"], provider.mails("bob")) == (False, [])


def test_no_password_leaves_without_tls(nodes, cleanup):
    provider, node = Provider(nodes("provider"), cleanup, tls=False), nodes("alice")
    provider.set_up(node, "alice")
    assert "offers no TLS" in send(node, status=75)["problem"]
    assert "offers no TLS" in str(node.hnode("inbox")["warnings"])
    assert provider.logins == 0


def test_an_unknown_certificate_is_refused(provider, sender):
    del sender.env["SSL_CERT_FILE"]
    assert "certificate" in send(sender, status=75)["problem"]
    assert "certificate" in str(sender.hnode("inbox")["warnings"])
    assert provider.logins == 0


def test_a_refused_command_is_no_empty_inbox(provider, sender, cleanup):
    handoff, imap = send(sender)["id"], tampered(sender, "imap", provider, cleanup)
    provider.deliver("alice", reply_to(provider.mails("bob")[0], "Which branch?"))
    for pattern, reply in [
        ("^$", "* BYE Not now"),
        ("LOGIN", "* NO [ALERT] Not now\r\n{tag} NO Failed"),
        ("LOGIN", f"{{tag}} BAD Not now, {PASSWORD}"),
        ("EXAMINE", "{tag} NO Not now"),
        (r"SEARCH UID 1:\*", "{tag} NO [UNAVAILABLE] Not now"),
        ("SEARCH .* hnode", "* SEARCH\r\n{tag} BAD Not now\x1b[2J"),
        ("RFC822.SIZE", "{tag} BAD Not now"),
        ("BODY.PEEK", "{tag} NO Not now"),
    ]:
        imap.replies = {pattern: reply}
        said = warnings(sender)
        assert "Not now" in said, pattern
        assert PASSWORD not in said
        assert "\x1b" not in said
    imap.replies = {}
    assert warnings(sender) == ""
    assert events(sender, handoff) == [("question", "Which branch?")]


def test_no_mail_holds_up_a_later_one(provider, sender, cleanup):
    handoff, imap = send(sender)["id"], tampered(sender, "imap", provider, cleanup)
    [mail] = provider.mails("bob")
    provider.append("alice", reply_to(mail, "Large", padding=1_200_000))
    for text in ["Hangs", "Refused", "Over the limit"]:
        provider.append("alice", reply_to(mail, text))
    provider.append("alice", b"Subject: hnode\nMessage-ID: <1@x>\n\n-----BEGIN HNODE BUNDLE-----")
    provider.append("alice", reply_to(mail, "Last"))
    imap.replies = {
        "FETCH 2 BODY": "",
        "FETCH 3 BODY": "{tag} NO Cannot read it",
        "FETCH 4 RFC822.SIZE": "* 4 FETCH (UID 4 RFC822.SIZE 134217729)\r\n{tag} OK",
    }
    said = warnings(sender)
    for cause in ["2 .* no answer", "3 .* Cannot read it", "4 .* 128 MiB", "5 .* cut off"]:
        assert re.search(f"mail {cause}", said), said
    assert [text for _, text in events(sender, handoff)] == ["Last", "Large"]
    assert re.findall(r"mail (\d) in", warnings(sender)) == ["2", "3"]
    assert imap.count("FETCH 2 BODY") == 1

    imap.replies = {}
    end_pauses(sender)
    assert warnings(sender) == ""
    assert [text for _, text in events(sender, handoff)] == ["Last", "Large", "Hangs", "Refused"]


def test_servers_that_hang_are_waited_for_once(provider, sender, cleanup):
    imap, smtp = (tampered(sender, name, provider, cleanup) for name in ("imap", "smtp"))
    smtp.replies = {"^MAIL": ""}
    kept = send(sender, status=75)
    assert "does not answer" in kept["problem"]
    imap.replies = {"^$": ""}
    assert "no answer in 10 seconds" in warnings(sender)
    assert warnings(sender).count("not tried again for") == 2
    assert (imap.count("^$"), smtp.count("^$")) == (1, 1)

    imap.replies = smtp.replies = {}
    end_pauses(sender)
    assert (warnings(sender), len(provider.mails("bob"))) == ("", 1)


def test_a_long_inbox_is_searched_in_steps_and_once(provider, sender, cleanup):
    handoff, imap = send(sender)["id"], tampered(sender, "imap", provider, cleanup)
    [mail] = provider.mails("bob")
    provider.append("alice", reply_to(mail, "First"))
    for number in range(1000):
        (provider.root / f"alice/new/{number}").write_text("Subject: Offers\n\nBuy")
    assert events(sender, handoff) == [("question", "First")]
    provider.append("alice", reply_to(mail, "Last"))
    assert events(sender, handoff)[1:] == [("question", "Last")]
    searched = re.findall(r"SEARCH UID (\d+:\d+) ", " ".join(imap.commands))
    assert searched == ["1:1000", "1001:1001", "1001:1002"]


def test_a_folder_may_have_any_name(provider, sender):
    handoff = send(sender)["id"]
    [mail] = provider.mails("bob")
    for setting, listed in [("台北 R&D", '"&U,BTFw- R&-D"'), ("Entw&APw-rfe", "Entw&APw-rfe")]:
        set_email(sender, "folder", setting)
        assert f"refused the folder {setting}: Mailbox doesn't exist" in warnings(sender)
        provider.append("alice", reply_to(mail, setting), listed)
        assert events(sender, handoff)[-1] == ("question", setting)


def test_a_token_logs_in_and_never_leaves(provider, sender):
    token = sender.home / "token"
    token.write_text("an-expired-one\n")
    set_email(sender, "token_command", f"cat {token}")
    kept = send(sender, status=75)
    assert "login (535 5.7.8 The token has expired)" in kept["problem"]
    assert "`token_command` prints" in kept["problem"]
    assert "login ([AUTHENTICATIONFAILED] Authentication failed.)" in warnings(sender)

    token.write_text(f"{TOKEN}\r\n")
    assert retry(sender, kept["id"])["delivery"] == "stored"
    provider.deliver("alice", reply_to(provider.mails("bob")[0], "Which branch?"))
    assert events(sender, kept["id"]) == [("question", "Which branch?")]
    for secret in (TOKEN, PASSWORD):
        refused = sender.hnode("answer", kept["id"], f"Try {secret}", status=None)["error"]
        assert "this node's own password" in refused["message"]


def test_a_blocked_attachment_is_not_called_too_large(provider, sender):
    (sender.project / "run.js").write_text("alert(1)\n")
    provider.verdicts.append(
        "552-5.7.0 This mail was stopped, because what it holds may be a danger to its reader.\r\n"
        "552-5.7.0 The kinds of file that we do not carry are listed at\r\n"
        "552 5.7.0 https://help.example.com/blocked"
    )
    refused = send(sender, "--attach", "run.js", status=1)["error"]
    assert refused["code"] == "mail_refused"
    assert "a type of attachment that it blocks (552 5.7.0 This mail" in refused["message"]
    assert "listed at https://help.example.com/blocked)" in refused["message"]


def test_a_file_that_fits_once_arrives_whole(nodes, provider, sender):
    files = {"big.bin": random.Random(1).randbytes(SIZE_LIMIT * 2 // 3), "a.txt": b"a\n.\r\nb\r"}
    for name, content in files.items():
        (sender.project / name).write_bytes(content)
    handoff = send(sender, "--attach", "big.bin", "--attach", "a.txt")["id"]
    [mail] = provider.mails("bob")
    attached = {part.get_filename(): part.get_content() for part in mail.iter_attachments()}
    assert attached.items() >= files.items()
    bob = nodes("bob")
    provider.set_up(bob, "bob")
    bob.trust(sender)
    bob.hnode("inbox")
    folder = bob.project / bob.hnode("open", handoff, "--agent", "none")["dir"] / "files"
    assert {name: (folder / name).read_bytes() for name in files} == files
