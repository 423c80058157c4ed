"""The store's TLS settings against a real PostgreSQL, with psql as the measure."""

import shutil
from urllib.parse import quote

import pytest

from harness import Relay
from servers import BIN, Postgres

NEW_KEY = ["-nodes", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256"]
ACCESS = """
hostssl   all secure    127.0.0.1/32 trust
hostnossl all plain     127.0.0.1/32 trust
hostssl   all certified 127.0.0.1/32 cert
hostssl   all scram     127.0.0.1/32 scram-sha-256
host      all hnode     127.0.0.1/32 trust
"""


class Site:
    """A database with a user for each way in, and an operator who tries URLs on it."""

    def __init__(self, nodes):
        self.operator = nodes("operator")
        self.files = self.operator.project
        self.relay = Relay(self.operator)
        self.relay.server.stop()
        self.database = Postgres(self.operator)
        for user in "secure", "plain", "certified", "scram":
            self.database.sql(f"CREATE ROLE {user} LOGIN SUPERUSER PASSWORD 'hunter2'")
        (self.operator.root / f"postgres-{self.database.ports[0]}/pg_hba.conf").write_text(ACCESS)
        self.database.configure(log_connections="on", ssl_ca_file=self.database.authority)
        shutil.copy(self.database.authority, self.files / "ca.pem")

    def issue(self, name, subject, *options):
        """Makes NAME.pem and NAME.key. With no options, the certificate is self-signed."""
        files = ["-subj", f"/CN={subject}", "-keyout", f"{name}.key", "-out", f"{name}.pem"]
        self.operator.run("openssl", "req", "-x509", *NEW_KEY, *files, *options)

    def issue_version_1(self, name, subject):
        """As PostgreSQL's manual does it."""
        files = ["-subj", f"/CN={subject}", "-keyout", f"{name}.key"]
        request = self.operator.run("openssl", "req", "-new", *NEW_KEY, *files).stdout
        sign = ["-CA", "ca.pem", "-CAkey", "ca.key", "-out", f"{name}.pem"]
        self.operator.run("openssl", "x509", "-req", *sign, stdin=request)

    def present(self, name):
        files = {"ssl_cert_file": f"{name}.pem", "ssl_key_file": f"{name}.key"}
        self.database.configure(**{setting: self.files / it for setting, it in files.items()})

    def url(self, query, at):
        return f"postgres://{at}:{self.database.ports[0]}/postgres?{query}"

    def ours(self, query, at="hnode@localhost", **env):
        """Gives "tls", "plain", or the refusal."""
        store = ["--data", self.relay.data, "--store", self.url(query, at)]
        before = len(self.database.log())
        answer = self.operator.hnode("relay", "members", *store, env=env, status=None)
        if "error" in answer:
            assert "hunter2" not in str(answer)
            return answer["error"]["message"]
        lines = self.database.log()[before:].splitlines()
        [is_tls] = {"SSL enabled" in line for line in lines if "connection authorized" in line}
        return "tls" if is_tls else "plain"

    def agree(self, expected, query, at="hnode@localhost", **env):
        """`expected` is "tls", "plain", or words of our refusal where psql fails too."""
        sql = "SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()"
        psql = self.operator.run(
            BIN / "psql", "-XAtwc", sql, self.url(query, at), env=env, status=None
        )
        theirs = {"t": "tls", "f": "plain"}.get(psql.stdout.strip())
        assert theirs == (expected if expected in ("tls", "plain") else None), psql.stderr
        ours = self.ours(query, at, **env)
        assert ours == theirs if theirs else expected in ours, (query, ours)


@pytest.fixture
def site(nodes):
    return Site(nodes)


def test_each_mode_connects_as_libpq_does_but_require_verifies(site):
    site.issue("other", "Another authority")
    odd = "a b&c+é@%.pem"
    shutil.copy(site.files / "ca.pem", site.files / odd)
    full, by_address = "sslmode=verify-full&sslrootcert=", "hnode@127.0.0.1"
    site.agree("tls", "")
    site.agree("tls", "", by_address)
    site.agree("plain", "", "plain@localhost")
    site.agree("plain", "sslmode=disable&sslrootcert=missing")
    site.agree("plain", "sslmode=allow")
    site.agree("tls", "sslmode=allow", "secure@localhost")
    site.agree("plain", "sslrootcert=other.pem")
    site.agree("tls", "sslmode=verify-ca&sslrootcert=ca.pem", by_address)
    site.agree("sslrootcert=FILE", "sslmode=verify-ca&sslrootcert=other.pem")
    site.agree("sslrootcert=FILE", "sslmode=verify-ca")
    site.agree("tls", full + quote(odd))
    site.agree("sslmode=verify-ca", full + "ca.pem", by_address)
    site.agree("missing", full + "missing")
    site.agree("tls", full + "ca.pem&hostaddr=127.0.0.1&sslsni=0&gssencmode=disable")
    site.agree("tls", full + "ca.pem", "hnode@localhost:1,localhost")
    site.agree("tls", "channel_binding=require", "scram:hunter2@localhost")
    site.agree("password", "", "scram:hunter2x@localhost")
    site.agree("plain", "", PGSSLMODE="disable")
    site.agree("tls", "sslmode=verify-full", PGSSLMODE="disable", PGSSLROOTCERT="ca.pem")
    site.agree("must be one of", "sslmode=always")
    site.agree("tls", "ssl_max_protocol_version=TLSv1.2")
    assert "protocol=TLSv1.2" in site.database.log()

    assert "sslrootcert=FILE" in site.ours("sslmode=require")
    assert "sslmode=verify-ca" in site.ours("sslmode=require&sslrootcert=ca.pem", by_address)
    assert site.ours("sslmode=require&sslrootcert=ca.pem") == "tls"
    assert site.ours("sslrootcert=system", SSL_CERT_FILE="ca.pem") == "tls"
    assert "another name" in site.ours("sslmode=verify-ca", by_address, SSL_CERT_FILE="ca.pem")

    site.database.configure(ssl="off")
    site.agree("plain", "")
    site.agree("ssl settings", "sslmode=require")


def test_a_client_certificate_logs_in_from_the_url_or_the_home_folder(site):
    site.issue_version_1("client", "certified")
    user, files = "certified@localhost", "sslcert=client.pem&sslkey="
    key = ["openssl", "pkey", "-in", "client.key", "-out"]
    site.operator.run(*key, "client.der", "-outform", "DER")
    site.operator.run(*key, "locked.key", "-aes256", "-passout", "pass:hunter2")
    site.agree("certificate", "", user)
    site.agree("tls", files + "client.key", user)
    site.agree("tls", files + "client.der", user)
    site.agree("not the key", files + "ca.key", user)
    assert "openssl pkey" in site.ours(files + "locked.key&sslpassword=hunter2", user)
    (site.files / "client.der").chmod(0o644)
    site.agree("mode 600", files + "client.der", user)

    (home := site.operator.home / ".postgresql").mkdir()
    usual = {"ca.pem": "root.crt", "client.pem": "postgresql.crt", "client.key": "postgresql.key"}
    for ours, name in usual.items():
        shutil.copy(site.files / ours, home / name)
    site.agree("tls", "sslmode=verify-full", user)


def test_the_certificates_that_postgresqls_manual_makes_and_revoked_ones(site):
    full = "sslmode=verify-full&sslrootcert="
    site.issue("own", "localhost")
    site.issue("twin", "localhost")
    site.present("own")
    site.agree("tls", "")
    site.agree("tls", full + "own.pem")
    site.agree("sslrootcert=FILE", full + "twin.pem")
    site.agree("another name", full + "own.pem", "hnode@127.0.0.1")

    site.issue_version_1("old", "localhost")
    site.present("old")
    site.agree("tls", "")
    site.agree("tls", "ssl_max_protocol_version=TLSv1.2")
    assert "subjectAltName" in site.ours(full + "ca.pem")

    signed = ["-CA", "ca.pem", "-CAkey", "ca.key", "-addext", "basicConstraints=CA:FALSE"]
    site.issue("renamed", "localhost", *signed, "-addext", "subjectAltName=DNS:db.test")
    site.present("renamed")
    site.agree("another name", full + "ca.pem")
    site.issue("common", "localhost", *signed)
    site.present("common")
    site.agree("tls", full + "ca.pem")

    (site.files / "ca.cnf").write_text("[it]\ndatabase=index\ncrlnumber=number\ndefault_md=sha256")
    (site.files / "index").touch()
    (site.files / "number").write_text("01\n")
    (site.files / "lists").mkdir()
    ca = ["openssl", "ca", "-config", "ca.cnf", "-name", "it", "-cert", "ca.pem"]
    ca += ["-keyfile", "ca.key"]
    for expected in "tls", "Revoked":
        site.operator.run(*ca, "-gencrl", "-crldays", "1", "-out", "lists/ca.crl")
        site.operator.run("openssl", "rehash", "lists")
        site.agree(expected, full + "ca.pem&sslcrl=lists/ca.crl")
        site.agree(expected, full + "ca.pem&sslcrldir=lists")
        site.operator.run(*ca, "-revoke", "common.pem", status=None)
