"""A mail provider for the tests: aiosmtpd takes mail into maildirs, and Dovecot serves them."""

import imaplib
import mailbox
import socket
import ssl
import subprocess
import tempfile
from base64 import b64decode
from contextlib import ExitStack
from email import message_from_bytes, policy
from email.message import EmailMessage
from typing import Any

from aiosmtpd.controller import Controller
from aiosmtpd.smtp import SMTP, AuthResult, Envelope, LoginPassword, Session

from harness import Node, eventually

PASSWORD = "correct-horse-battery"
#: As long as some providers' tokens, which do not fit in an SMTP command.
TOKEN = "plum-orchard-" * 40
#: Not a loopback address, so hnode must use TLS. It exists only in the suite's own network.
HOST = "192.0.2.25"
SIZE_LIMIT = 300_000

DOVECOT = """
base_dir = {run}
state_dir = {run}
log_path = /dev/stderr
protocols = imap
listen = {host}
default_internal_user = nobody
default_internal_group = nogroup
default_login_user = nobody
disable_plaintext_auth = no
auth_mechanisms = plain xoauth2
auth_failure_delay = 0
ssl = {ssl}
ssl_cert = <{root}/cert.pem
ssl_key = <{root}/key.pem
mail_location = maildir:{root}/%n
passdb {{
  driver = static
  mechanisms = xoauth2
  args = password={token}
}}
passdb {{
  driver = static
  mechanisms = plain none
  args = password={password}
}}
userdb {{
  driver = static
  args = uid=nobody gid=nogroup home={root}/%n
}}
service anvil {{
  chroot =
  unix_listener anvil-auth-penalty {{
    mode = 0
  }}
}}
service imap-login {{
  chroot =
  inet_listener imap {{
    port = {imap}
  }}
  inet_listener imaps {{
    port = {imaps}
  }}
}}
"""


def free_ports(count: int) -> list[int]:
    with ExitStack() as stack:
        sockets = [stack.enter_context(socket.create_server((HOST, 0))) for _ in range(count)]
        return [each.getsockname()[1] for each in sockets]


class Provider:
    """Everyone's mail at example.com."""

    def __init__(self, operator: Node, cleanup: ExitStack, tls: bool = True) -> None:
        self.root = operator.root / "mail"
        self.root.mkdir()
        #: The replies to give to the next RCPT commands, instead of accepting them.
        self.refusals: list[str] = []
        #: The same for the next mails, once they have been sent whole.
        self.verdicts: list[str] = []
        self.logins = 0
        subprocess.run(["ip", "address", "replace", f"{HOST}/32", "dev", "lo"], check=True)
        self.cert = self.root / "cert.pem"
        operator.run(
            *["openssl", "req", "-x509", "-nodes", "-subj", "/CN=mail", "-newkey", "ec"],
            *["-pkeyopt", "ec_paramgen_curve:P-256", "-addext", f"subjectAltName=IP:{HOST}"],
            *["-addext", "basicConstraints=critical,CA:FALSE"],
            *["-keyout", str(self.root / "key.pem"), "-out", str(self.cert)],
        )
        context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        context.load_cert_chain(self.cert, self.root / "key.pem")
        self.smtp, self.smtps, self.imap, self.imaps = free_ports(4)

        options: list[tuple[int, dict[str, Any]]] = [
            (self.smtp, {"tls_context": context if tls else None}),
            (self.smtps, {"ssl_context": context}),
        ]
        for port, security in options:
            server = Controller(
                self,
                hostname=HOST,
                port=port,
                ready_timeout=60,
                server_hostname="mail.example.com",
                authenticator=self.authenticate,
                auth_require_tls=False,
                data_size_limit=SIZE_LIMIT,
                **security,
            )
            server.start()
            cleanup.callback(server.stop)

        # A socket's path must be short.
        run = cleanup.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True))
        config = self.root / "dovecot.conf"
        config.write_text(
            DOVECOT.format(
                run=run,
                root=self.root,
                host=HOST,
                ssl="yes" if tls else "no",
                password=PASSWORD,
                token=TOKEN,
                imap=self.imap,
                imaps=self.imaps,
            )
        )
        # Dovecot serves no mail as root.
        as_nobody = ["unshare", "--map-user=nobody", "--map-group=nogroup"]
        cleanup.callback(operator.spawn(*as_nobody, "dovecot", "-F", "-c", config).stop)
        eventually(self.imap_is_up)

    def imap_is_up(self) -> bool:
        with socket.socket() as probe:
            return probe.connect_ex((HOST, self.imap)) == 0

    def authenticate(self, *request: Any) -> AuthResult:
        self.logins += 1
        given: LoginPassword = request[-1]
        return AuthResult(success=given.password == PASSWORD.encode(), handled=False)

    async def auth_XOAUTH2(self, server: SMTP, words: list[str]) -> AuthResult:
        """As Google documents it: a bad token gets a challenge, and only then the refusal."""
        given = b64decode(words[1]) if words[1:] else await server.challenge_auth("")
        if given == f"user=alice@example.com\1auth=Bearer {TOKEN}\1\1".encode():
            return AuthResult(success=True)
        assert await server.challenge_auth('{"status":"401"}') == b""
        return AuthResult(success=False, handled=False, message="535 5.7.8 The token has expired")

    async def handle_RCPT(
        self, _server: SMTP, session: Session, envelope: Envelope, address: str, _options: Any
    ) -> str:
        if not session.authenticated:
            return "530 5.7.0 Authentication required"
        if self.refusals:
            return self.refusals.pop(0)
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, _server: SMTP, _session: Session, envelope: Envelope) -> str:
        assert envelope.original_content
        if self.verdicts:
            return self.verdicts.pop(0)
        for address in envelope.rcpt_tos:
            self.deliver(address.partition("@")[0], envelope.original_content)
        return "250 2.0.0 queued as 4711"

    def deliver(self, name: str, mail: bytes) -> None:
        mailbox.Maildir(self.root / name).add(mail)

    def append(self, name: str, mail: bytes, folder: str = "INBOX") -> None:
        """Like `deliver`, but the mail gets its number now, and may go into a new folder."""
        with imaplib.IMAP4(HOST, self.imap) as imap:
            imap.login(f"{name}@example.com", PASSWORD)
            imap.create(folder)
            assert imap.append(folder, "", "", mail)[0] == "OK"

    def set_up(self, node: Node, name: str, starttls: bool = True) -> None:
        """Gives the node the account of `name`."""
        mailbox.Maildir(self.root / name)
        node.hnode("id")
        smtp = f"{HOST}:{self.smtp}" if starttls else f"smtps://{HOST}:{self.smtps}"
        imap = f"{HOST}:{self.imap}" if starttls else f"imaps://{HOST}:{self.imaps}"
        with (node.hnode_home / "config.toml").open("a") as config:
            config.write(
                f'\n[email]\nfrom = "{name}@example.com"\nsmtp = "{smtp}"\nimap = "{imap}"\n'
                f"password_command = \"echo '{PASSWORD}'\"\n"
            )
        node.env["SSL_CERT_FILE"] = str(self.cert)

    def mails(self, name: str) -> list[EmailMessage]:
        """Reads the inbox of `name`, oldest first, and checks that nothing has marked any mail."""
        with imaplib.IMAP4(HOST, self.imap) as imap:
            imap.login(f"{name}@example.com", PASSWORD)
            count = int(imap.select(readonly=True)[1][0] or 0)
            items = imap.fetch("1:*", "(FLAGS BODY.PEEK[])")[1] if count else []
        found = [item for item in items if isinstance(item, tuple)]
        assert all(b"FLAGS (\\Recent)" in flags for flags, _ in found), found
        return [message_from_bytes(raw, policy=policy.default) for _, raw in found]
