"""Mails that come back, in the forms that people's programs and servers give them."""

from collections.abc import Callable
from email.message import EmailMessage
from email.utils import make_msgid

BOB = "bob@example.com"
REASON = "550 5.1.1 Nobody here"


def reply_to(mail: EmailMessage, text: str, padding: int = 0) -> bytes:
    reply = EmailMessage()
    reply["From"], reply["Subject"] = BOB, f"Re: {mail['Subject']}"
    reply["Message-ID"], reply["In-Reply-To"] = make_msgid(domain="example.com"), mail["Message-ID"]
    reply.set_content(text)
    if padding:
        reply.add_attachment(bytes(padding), "application", "octet-stream", filename="padding")
    return bytes(reply)


def away(mail: EmailMessage) -> bytes:
    return b"Auto-Submitted: auto-replied\n" + reply_to(mail, "I am back on Monday.")


def report(mail: EmailMessage, action: str = "failed") -> bytes:
    """RFC 3464, with the whole mail and no header that names it."""
    return (
        "From: mx@example.com\nSubject: Report\n"
        "Content-Type: multipart/report; report-type=delivery-status; boundary=b\n\n"
        "--b\n\nSee the report.\n--b\nContent-Type: message/delivery-status\n\n"
        f"Reporting-MTA: dns; example.com\n\nFinal-Recipient: rfc822; {BOB}\nAction: {action}\n"
        f"Diagnostic-Code: smtp; {REASON}\n\n--b\nContent-Type: message/rfc822\n\n{mail}\n--b--\n"
    ).encode()


def plain(headers: str, copy: str) -> bytes:
    return f"{headers}\n\nYour mail was not delivered.\n\n{BOB}:\n{REASON}\n\n{copy}".encode()


def renumbered(mail: EmailMessage) -> str:
    """The start of `mail`, after a server has given it another id."""
    return str(mail).replace("\nMessage-ID: <hnode.", "\nMessage-ID: <other.")[:2000]


BOUNCES: list[Callable[[EmailMessage], bytes]] = [
    report,
    lambda mail: plain(
        "From: MAILER-DAEMON@example.com\nSubject: failure notice", str(mail)[:-300]
    ),
    lambda mail: plain(f"From: mx@example.com\nX-Failed-Recipients: {BOB}", renumbered(mail)),
    lambda mail: plain("Return-Path: <>\nFrom: mx@example.com\nSubject: Unzustellbar", str(mail)),
    lambda mail: plain(
        f"From: postmaster@example.com\nSubject: Undeliverable\nIn-Reply-To: {mail['Message-ID']}",
        "",
    ),
]
