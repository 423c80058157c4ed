"""What a relay runs on: ports, certificates, small disks, and PostgreSQL with its standbys."""

from __future__ import annotations

import errno
import signal
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from harness import Node, Relay, Server, eventually

DEPLOY = Path(__file__).parents[2] / "docs/deploy"
BIN = max(Path("/usr/lib/postgresql").glob("*/bin"), key=lambda path: int(path.parent.name))
#: PostgreSQL will not run as root, which is who we are in the tests' namespace.
UNPRIVILEGED = ("unshare", "--user", "--map-user=1000", "--map-group=1000")


def free_port() -> int:
    """A port below those that the system hands out, so that no outgoing connection takes it."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return 10_000 + int(probe.getsockname()[1]) % 20_000


def certificate(owner: Node) -> tuple[Path, Path, Path]:
    """Makes an authority, and a certificate and key for localhost that it has signed."""
    authority, signed, key = (owner.root / name for name in ("ca.pem", "cert.pem", "key.pem"))
    request = ["openssl", "req", "-x509", "-nodes", "-newkey", "ec"]
    request += ["-pkeyopt", "ec_paramgen_curve:P-256"]
    owner.run(*request, "-subj", "/CN=Test authority", "-keyout", "ca.key", "-out", authority)
    request += ["-addext", "subjectAltName=DNS:localhost", "-addext", "basicConstraints=CA:FALSE"]
    request += ["-subj", "/CN=localhost", "-CAkey", "ca.key"]
    owner.run(*request, "-CA", authority, "-keyout", key, "-out", signed)
    return authority, signed, key


def listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def behind_nginx(operator: Node) -> tuple[Relay, Path, int]:
    """A relay at wss://localhost as the manual sets it up, its authority, and its port."""
    port = free_port()
    authority, signed, key = certificate(operator)
    relay = Relay(
        operator, "--websocket", "127.0.0.1:0", "--public", f"wss://localhost:{port}/hnode"
    )
    site = (DEPLOY / "relay-nginx.conf").read_text()
    for theirs, ours in {
        "listen 443": f"listen 127.0.0.1:{port}",
        "/etc/letsencrypt/live/relay.example.com/fullchain.pem": signed,
        "/etc/letsencrypt/live/relay.example.com/privkey.pem": key,
        "127.0.0.1:7401": relay.server.ready["websocket"],
    }.items():
        site = site.replace(theirs, str(ours))
    folders = "".join(
        f"{kind}_temp_path .;" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    )
    (operator.root / "nginx.conf").write_text(
        "daemon off; master_process off; user root; pid nginx.pid; events {}\n"
        f"http {{ access_log off; {folders}\n{site}}}"
    )
    operator.spawn("nginx", "-e", "stderr", "-p", operator.root, "-c", "nginx.conf")
    eventually(lambda: listening(port))
    return relay, authority, port


def small_disk(owner: Node, folder: Path) -> None:
    """Moves a folder onto a disk of its own. The tests' mount namespace takes it away again."""
    script = 'mkdir -p "$1"; cp -a "$1" "$1.old"; mount -t tmpfs -o size=384m,mode=700 disk "$1"'
    owner.run("bash", "-ec", script + '; cp -a "$1.old/." "$1"', "-", folder)


@contextmanager
def filled(folder: Path) -> Iterator[None]:
    """Leaves no room on the disk that holds `folder`."""
    filler = folder / "filler"
    with filler.open("wb", buffering=0) as file:
        try:
            while True:
                file.write(bytes(1 << 20))
        except OSError as error:
            if error.errno != errno.ENOSPC:
                raise
    try:
        yield
    finally:
        filler.unlink()


class Postgres:
    """A primary, and standbys of which one must have each commit."""

    def __init__(self, owner: Node, standbys: int = 0) -> None:
        self._owner = owner
        self.authority, signed, key = certificate(owner)
        self.ports = [free_port() for _ in range(1 + standbys)]
        self._servers: dict[int, Server] = {}
        primary = self._folder(self.ports[0])
        owner.run(*UNPRIVILEGED, BIN / "initdb", "-N", "-A", "trust", "-U", "hnode", primary)
        #: The first primary's tables, on a disk that can be filled. Its log is elsewhere.
        self.tables = primary / "base"
        small_disk(owner, self.tables)
        (primary / "postgresql.auto.conf").write_text(
            f"ssl = on\nssl_cert_file = '{signed}'\nssl_key_file = '{key}'\n"
            "unix_socket_directories = ''\nlisten_addresses = '127.0.0.1'\n"
            "max_connections = 200\nwal_keep_size = 256MB\nwal_retrieve_retry_interval = 200ms\n"
            + ("synchronous_standby_names = 'ANY 1 (*)'\n" if standbys else "")
        )
        self._start(self.ports[0])
        for port in self.ports[1:]:
            source = ["-d", self._connection(self.ports[0]), "-D", str(self._folder(port))]
            owner.run(BIN / "pg_basebackup", "-N", "-R", "-c", "fast", *source)
            self._start(port)

    @property
    def url(self) -> str:
        """Names every server, the first primary last, and verifies their certificates."""
        hosts = ",".join(f"localhost:{port}" for port in reversed(self.ports))
        return f"postgres://hnode@{hosts}/postgres?sslmode=verify-full&sslrootcert={self.authority}"

    def sql(self, statement: str, port: int | None = None) -> str:
        target = self._connection(port or self.ports[0])
        return self._owner.run(BIN / "psql", "-XAtc", statement, target, status=None).stdout.strip()

    def configure(self, **settings: object) -> None:
        """Changes the primary's settings, and waits until new sessions have them."""
        for name, value in settings.items():
            assert self.sql(f"ALTER SYSTEM SET {name} = '{value}'") == "ALTER SYSTEM"
        before = self.sql("SELECT pg_conf_load_time()")
        self.sql("SELECT pg_reload_conf()")
        eventually(lambda: self.sql("SELECT pg_conf_load_time()") != before)

    def log(self) -> str:
        return self._servers[self.ports[0]].log.read_text()

    def fail_over(self) -> None:
        """Kills the primary, promotes the standby that has most, and has the other follow it."""
        primary, *standbys = self.ports
        process = self._servers[primary].process
        process.send_signal(signal.SIGSTOP)
        children = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()
        self._owner.run("bash", "-c", 'kill -9 "$@"', "-", str(process.pid), *children, status=None)
        process.wait()
        receiving = "SELECT count(*) FROM pg_stat_wal_receiver WHERE status = 'streaming'"
        eventually(lambda: all(self.sql(receiving, port) == "0" for port in standbys))
        received = "SELECT pg_last_wal_receive_lsn() - '0/0'"
        best, other = sorted(standbys, key=lambda port: -int(self.sql(received, port)))
        assert self.sql("SELECT pg_promote()", best) == "t"
        self.sql(f"ALTER SYSTEM SET primary_conninfo = '{self._connection(best)}'", other)
        self.sql("SELECT pg_reload_conf()", other)
        self.ports = [best, other, primary]

    def _folder(self, port: int) -> Path:
        return self._owner.root / f"postgres-{port}"

    @staticmethod
    def _connection(port: int) -> str:
        return f"host=127.0.0.1 port={port} user=hnode dbname=postgres"

    def _start(self, port: int) -> None:
        command = [BIN / "postgres", "-D", self._folder(port), "-p", str(port)]
        self._servers[port] = self._owner.spawn(*UNPRIVILEGED, *map(str, command))
        eventually(lambda: self.sql("SELECT 1", port))
