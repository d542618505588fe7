"""Where the daemon listens, and whom it serves."""

import socket

import pytest

from rig import Connection, add_address, ask, neardnsd, query, wait_for
from rig.process import run


@pytest.mark.parametrize("upstream_address", ["127.0.0.10", "::1"])
def test_both_families_and_transports_share_one_cache(start_daemon, start_upstream,
                                                      upstream_address):
    upstream = start_upstream(upstream_address, 5353)
    upstream.add("a.test. 300 A 192.0.2.1")
    start_daemon("--upstream", upstream.endpoint)
    ask("a.test")
    with upstream.not_asked():
        for server in "127.0.0.1", "::1":
            for tcp in False, True:
                assert ask("a.test", server=server, tcp=tcp).addresses == ["192.0.2.1"]


def test_the_defaults_work_on_a_host_without_ipv6(start_daemon, upstream):
    run("ip", "address", "delete", "::1/128", "dev", "lo")
    start_daemon("--upstream", upstream.endpoint)
    assert ask("a.test").addresses == ["192.0.2.1"]


def test_by_default_only_loopback_is_served(daemon, tcp):
    add_address("10.0.0.1")
    with pytest.raises(ConnectionRefusedError):
        ask("a.test", server="10.0.0.1", tcp=tcp)


def test_listen_replaces_the_defaults_and_may_be_repeated(start_daemon, upstream, tcp):
    start_daemon("--upstream", upstream.endpoint,
                 "--listen", "127.0.0.2:5300", "--listen", "[::1]:5301")
    assert ask("a.test", server="127.0.0.2", port=5300, tcp=tcp).addresses == ["192.0.2.1"]
    assert ask("a.test", server="::1", port=5301, tcp=tcp).addresses == ["192.0.2.1"]
    with pytest.raises(ConnectionRefusedError):
        ask("a.test", tcp=tcp)


@pytest.mark.parametrize("server, source", [("127.0.0.2", "127.0.0.1"), ("fd00::2", "::1")])
def test_a_wildcard_bind_replies_from_the_address_that_was_asked(start_daemon, upstream,
                                                                 server, source):
    add_address("fd00::2")
    start_daemon("--upstream", upstream.endpoint,
                 "--listen", "0.0.0.0:5300", "--listen", "[::]:5300")
    for _ in "miss", "hit":
        assert ask("a.test", server=server, port=5300, source=source).addresses == ["192.0.2.1"]


def test_a_burst_gets_a_reply_for_each_query(daemon):
    ask("a.test")
    wire = query("a.test")
    with Connection() as client:
        for query_id in range(150):
            client.send(query_id.to_bytes(2, "big") + wire[2:])
        assert sorted(client.receive().message.id for _ in range(150)) == list(range(150))


def test_two_queries_with_one_id_both_get_replies(daemon, upstream):
    upstream.add("a.test. 300 AAAA 2001:db8::1")
    with Connection() as client:
        client.send(query("a.test", "A", id=7))
        client.send(query("a.test", "AAAA", id=7))
        assert {*client.receive().data, *client.receive().data} == {"192.0.2.1", "2001:db8::1"}


@pytest.mark.parametrize("source", ["10.1.2.3", "172.16.0.1", "192.168.0.1", "169.254.0.1",
                                    "100.64.0.1", "fd00::1"])
def test_private_sources_are_served(daemon, source):
    add_address(source)
    server = "::1" if ":" in source else "127.0.0.1"
    assert ask("a.test", server=server, source=source).addresses == ["192.0.2.1"]


def is_served(daemon, source, tcp):
    """Decides by the daemon's counters, because a refused source may get no reply."""
    before = daemon.stats()
    with Connection(source=source, tcp=tcp) as client:
        client.send(query("a.test"))
        wait_for(lambda: any(daemon.stats()[name] > before[name]
                             for name in ("queries", "access_refusals")), "the query to count")
        if daemon.stats()["access_refusals"] == before["access_refusals"]:
            return client.receive().addresses == ["192.0.2.1"]
    return False


def test_a_public_source_is_refused_counted_and_logged(daemon, upstream, tcp):
    add_address("198.51.100.1")
    with upstream.not_asked():
        assert not is_served(daemon, "198.51.100.1", tcp)
    wait_for(lambda: "198.51.100.1" in daemon.log, "the refusal to be logged")


def test_allow_replaces_the_default_list(start_daemon, upstream, tcp):
    add_address("198.51.100.1")
    add_address("10.0.0.1")
    daemon = start_daemon("--upstream", upstream.endpoint, "--allow", "198.51.100.0/24")
    assert is_served(daemon, "198.51.100.1", tcp)
    assert not is_served(daemon, "10.0.0.1", tcp)


@pytest.mark.parametrize("kind", [socket.SOCK_DGRAM, socket.SOCK_STREAM], ids=["udp", "tcp"])
def test_a_taken_port_is_fatal_and_named(upstream, tmp_path, kind):
    with socket.socket(socket.AF_INET, kind) as other:
        other.bind(("127.0.0.1", 5300))
        done = neardnsd("--listen", "127.0.0.1:5300", "--upstream", upstream.endpoint,
                        "--control", tmp_path / "control")
    assert done.returncode == 1
    assert "127.0.0.1:5300" in done.stderr and "in use" in done.stderr
