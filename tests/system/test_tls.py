"""DNS over TLS: only a verified server is asked, and nothing leaves in clear text."""

import socket

import pytest

from rig import Connection, ask, neardnsd, query, wait_for, write_resolv_conf
from rig.client import frame
from rig.kernel import nft
from rig.process import PATIENCE_S, run
from rig.timing import outcome
from rig.tls import NAME, Authority, Relay, Unbound

FIRST, SECOND = "192.0.2.1", "192.0.2.2"
HANDSHAKE_RECORD = 22
FORMERR = bytes.fromhex("0000 8001 0000 0000 0000 0000")


@pytest.fixture(scope="module")
def authority(tmp_path_factory):
    return Authority(tmp_path_factory.mktemp("authority"))


@pytest.fixture(scope="module")
def stranger(tmp_path_factory):
    return Authority(tmp_path_factory.mktemp("stranger"))


@pytest.fixture(scope="module")
def certificate(authority):
    return authority.issue()


@pytest.fixture(autouse=True)
def nothing_but_tls_leaves(machine):
    """Servers are at 127.0.0.10 and up. Only their TCP port 853 may get a packet."""
    servers = "ip daddr 127.0.0.10-127.0.0.19"
    nft(f"{servers} tcp dport 853 accept", f"{servers} counter", hook="output")
    yield
    assert "counter packets 0 " in run("nft", "list", "ruleset").stdout


@pytest.fixture
def start(machine):
    return lambda kind, *args, **options: machine.enter_context(kind(*args, **options))


@pytest.fixture
def forward_to(start_daemon, authority):
    def forward(*servers, name=NAME, ca_file=authority.certificate):
        flags = [f"--upstream=tls://{server.address}#{name}" for server in servers]
        return start_daemon(*flags, f"--tls-ca-file={ca_file}")
    return forward


def await_outcome(expected, name="secret.test"):
    """Retries, because on a busy machine the first handshake may take longer than a query waits."""
    wait_for(lambda: outcome(name) == expected, f"{name} to give {expected}")


def await_cause(daemon, cause):
    def blaming_status():
        status = daemon.ctl("status")
        verdict = " ".join(status.stdout.partition("PROBLEM: upstream_down")[2].split())
        return status if cause in verdict else None

    status = wait_for(blaming_status, f"the status to say that {cause}")
    assert status.returncode == 3
    assert "(TLS)" in status.stdout
    assert ("firewall" in status.stdout) == ("certificate" not in cause)


def assert_only_tls_records(relay):
    assert any(relay.sent)
    for sent in filter(None, relay.sent):
        assert sent[0] == HANDSHAKE_RECORD and b"secret" not in sent


def test_queries_share_an_encrypted_connection(start, forward_to, certificate):
    relay = start(Relay, start(Unbound, certificate).address)
    daemon = forward_to(relay)
    await_outcome(FIRST)
    assert {outcome(f"secret{n}.test") for n in range(30)} == {FIRST}
    assert ask("secret.example").rcode == "NXDOMAIN"

    # Only a re-send or a probe, which a stall can cause, may open another connection.
    stats = daemon.stats()
    assert len(relay.sent) <= 1 + stats["upstream_resends"] + stats["upstream_probes"]
    assert NAME.encode() in relay.sent[0], "no SNI"
    assert_only_tls_records(relay)


def test_a_slow_path_is_pipelined(start, forward_to, certificate):
    relay = start(Relay, start(Unbound, certificate).address, delay_s=0.15)
    forward_to(relay)
    await_outcome(FIRST)

    # Sent one by one, the queries would take 15 s, and each would fail after 4.5 s. Unbound closes
    # every connection beyond its fifth during the handshake, so those queries must move to another.
    with Connection(tcp=True) as client:
        for n in range(50):
            client.send(query(f"n{n}.test"))
        assert [client.receive().addresses for _ in range(50)] == [[FIRST]] * 50
    assert len(relay.sent) < 25


def test_a_reply_may_span_many_tls_records(start, forward_to, certificate):
    texts = {f'"{n:0250}"' for n in range(200)}
    forward_to(start(Unbound, certificate, big=tuple(f"TXT {text}" for text in texts)))
    assert set(wait_for(lambda: ask("big.test", "TXT", tcp=True).data, "the reply")) == texts


@pytest.mark.parametrize("issuer, subject, days, cause", [
    ("authority", "DNS:other.test", 1, "its certificate is for another name"),
    ("authority", f"CN={NAME}", 1, "its certificate is for another name"),
    ("authority", f"DNS:{NAME}", 0, "its certificate has expired"),
    ("stranger", f"DNS:{NAME}", 1, "its certificate is not trusted"),
], ids=["name", "only-cn", "date", "issuer"])
def test_a_bad_certificate_is_refused(request, start, forward_to, issuer, subject, days, cause):
    server = start(Unbound, request.getfixturevalue(issuer).issue(subject, days))
    relay = start(Relay, server.address)
    daemon = forward_to(relay)
    assert outcome("secret.test") == "REFUSED"
    await_cause(daemon, cause)
    assert_only_tls_records(relay)


def test_a_certificate_may_be_for_an_address_and_be_trusted_itself(start, forward_to, stranger):
    own = stranger.issue("IP:127.0.0.12")
    forward_to(start(Unbound, own), name="127.0.0.12", ca_file=own)
    await_outcome(FIRST)


def test_a_ca_file_replaces_the_systems_authorities_and_is_followed(
        start, start_daemon, authority, stranger, certificate, tmp_path):
    config, ca_file = tmp_path / "neardns.conf", tmp_path / "ca.pem"
    config.write_text("")
    server = start(Unbound, certificate)
    daemon = start_daemon("--config", config, f"--upstream=tls://{server.address}#{NAME}",
                          env={"SSL_CERT_FILE": str(authority.certificate)})
    await_outcome(FIRST)

    ca_file.write_text(stranger.certificate.read_text())
    config.write_text(f'tls-ca-file = "{ca_file}"')
    assert daemon.ctl("reload").returncode == 0
    assert outcome("new.test") == "REFUSED", "the open connection was used"
    await_cause(daemon, "its certificate is not trusted")

    ca_file.write_text(authority.certificate.read_text())
    await_outcome(FIRST, "new.test")

    ca_file.write_text("nonsense")
    assert "no certificate" in daemon.ctl("reload").stderr
    await_outcome(FIRST, "newer.test")


def test_a_connection_that_the_server_closed_is_replaced(start, forward_to, certificate):
    relay = start(Relay, start(Unbound, certificate, idle_ms=300).address)
    daemon = forward_to(relay)
    await_outcome(FIRST)
    wait_for(lambda: not relay.open, "the server to close")
    await_outcome(FIRST, "new.test")
    assert len(relay.sent) > 1 and "handshake" not in daemon.log


def test_it_fails_over_and_back_as_a_server_restarts(start, forward_to, certificate, stranger):
    first = start(Unbound, certificate)
    daemon = forward_to(first, start(Unbound, certificate, "127.0.0.14", SECOND))
    await_outcome(FIRST)

    first.stop()
    await_outcome(SECOND, "new.test")
    with Unbound(stranger.issue()):
        await_cause(daemon, "its certificate is not trusted")
        await_outcome(SECOND, "newer.test")

    start(Unbound, certificate)
    await_outcome(FIRST, "new.test")


def test_a_silent_server_is_passed_over(start, forward_to, certificate):
    with socket.create_server(("127.0.0.10", 853)):
        relay = start(Relay, "127.0.0.10")
        daemon = forward_to(relay, start(Unbound, certificate, answer=SECOND))
        await_outcome(SECOND)
        await_cause(daemon, "no reply")
        assert_only_tls_records(relay)


def test_a_server_that_speaks_plain_dns_gets_no_query(start, forward_to):
    with socket.create_server(("127.0.0.10", 853)) as server, Connection() as client:
        relay = start(Relay, "127.0.0.10")
        daemon = forward_to(relay)
        client.send(query("secret.test"))
        server.settimeout(PATIENCE_S)
        with server.accept()[0] as stream:
            stream.sendall(frame(FORMERR))
            assert client.receive().rcode == "REFUSED"
            await_cause(daemon, "the TLS handshake failed")
        assert_only_tls_records(relay)


@pytest.mark.parametrize("setting, complaint", [
    ('upstream = {"tls://127.0.0.12#a", "127.0.0.13"}', "clear text"),
    ('forward = {"a=127.0.0.13", "a=tls://127.0.0.12#a"}', "clear text"),
    ('upstream = "tls://127.0.0.12"', "needs the name"),
    ('upstream = "tls://127.0.0.12#.test"', "needs the name"),
    ("upstream = {tls://127.0.0.12#dns.test}", "needs quotes"),
])
def test_unsafe_settings_are_refused(tmp_path, setting, complaint):
    (tmp_path / "neardns.conf").write_text(setting)
    done = neardnsd("--check", "--config", tmp_path / "neardns.conf")
    assert done.returncode == 1 and complaint in done.stderr


def test_a_server_that_hangs_up_in_the_handshake_is_down(start_daemon):
    with socket.create_server(("127.0.0.12", 853)) as server, Connection() as client:
        daemon = start_daemon(f"--upstream=tls://127.0.0.12#{NAME}")
        client.send(query("secret.test"))
        server.settimeout(PATIENCE_S)
        with server.accept()[0] as connection:
            connection.recv(4096)
        daemon.await_log("is down: the TLS handshake failed")


def test_refused_settings_apply_once_their_ca_file_appears(
        start, start_daemon, authority, certificate, tmp_path):
    config, ca_file = tmp_path / "neardns.conf", tmp_path / "late.pem"
    config.write_text("upstream = 127.0.0.30")
    config.chmod(0o600)  # so that a daemon which leaves root keeps the right to read this folder
    daemon = start_daemon("--config", config)
    config.write_text(f'upstream = "tls://{start(Unbound, certificate).address}#{NAME}"\n'
                      f'tls-ca-file = "{ca_file}"')
    daemon.await_log("late.pem: cannot read the file")
    ca_file.write_text(authority.certificate.read_text())
    await_outcome(FIRST)


def test_a_lost_ca_file_stops_neither_tls_nor_following_resolv_conf(
        start, start_daemon, start_upstream, authority, certificate, tmp_path):
    ca_file = tmp_path / "ca.pem"
    ca_file.write_text(authority.certificate.read_text())
    daemon = start_daemon(f"--forward=test=tls://{start(Unbound, certificate).address}#{NAME}",
                          f"--tls-ca-file={ca_file}")
    ca_file.write_text("half written")
    daemon.await_log("keeping the old settings")

    start_upstream("127.0.0.30").add(f"a.example. 300 A {SECOND}")
    write_resolv_conf("nameserver 127.0.0.30")
    await_outcome(SECOND, "a.example")
    await_outcome(FIRST)
