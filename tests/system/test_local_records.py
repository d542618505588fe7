"""Names that the daemon answers itself, from hosts files, local records and local zones."""

from pathlib import Path

import pytest

from rig import (Connection, add_address, ask, getaddrinfo, neardnsd, query, wait_for,
                 write_resolv_conf)
from rig.kernel import heat
from rig.timing import outcome

HOSTS = Path("/etc/hosts")
CONFIG = Path("/run/neardns.conf")
PUBLIC, LOCAL = "192.0.2.1", "10.0.0.1"


@pytest.fixture
def serve(start_daemon, upstream):
    def start(settings=""):
        write_settings(settings)
        return start_daemon("--config", CONFIG, "--upstream", upstream.endpoint)
    return start


def write_settings(settings):
    CONFIG.write_text(f'hosts = "{HOSTS}"\n{settings}\n')


def reload(daemon):
    assert daemon.ctl("reload").returncode == 0


def await_outcome(expected, name):
    wait_for(lambda: outcome(name) == expected, f"{name} to give {expected}")


def test_hosts_gives_addresses_and_names_and_leaves_other_types(serve, upstream, tcp):
    HOSTS.write_text(f"{LOCAL} a.test db\nfd00::1 db\n")
    upstream.add("a.test. 60 MX 10 mail.test.")
    serve()
    with upstream.not_asked():
        reply = ask("A.Test", tcp=tcp)
        assert (reply.addresses, reply.ttl) == ([LOCAL], 10)
        assert outcome("a.test", rdtype="AAAA") == "NOERROR"
        assert ask("1.0.0.10.in-addr.arpa", "PTR").data == ["a.test."]
        assert ask(f"1{'.0' * 29}.d.f.ip6.arpa", "PTR").data == ["db."]
    assert ask("a.test", "MX").data == ["10 mail.test."]


def test_only_this_host_is_given_a_loopback_address(serve, tcp):
    HOSTS.write_text("127.0.1.1 a.test\n")
    bridge, container = "172.17.0.1", "172.17.0.2"
    add_address(bridge)
    add_address(container)
    serve('listen = "0.0.0.0:54"')
    views = [(container, PUBLIC), (bridge, "127.0.1.1"), ("127.0.0.1", "127.0.1.1")]
    for source, expected in views * 3:
        assert outcome("a.test", server=bridge, port=54, source=source, tcp=tcp) == expected


def test_a_real_client_resolves_local_names(serve, upstream):
    HOSTS.write_text(f"{LOCAL} db.lan\nfd00::1 db.lan\n")
    serve('record = "*.dev.lan CNAME db.lan"\nlocal-zone = lan')
    with upstream.not_asked():
        # musl reads the hosts file too, but no name asked for here is in it.
        for libc in "glibc", "musl":
            assert getaddrinfo("web.dev.lan", libc) == {LOCAL, "fd00::1"}
            assert getaddrinfo("web.lan", libc) == {"EAI_NONAME"}


def test_a_forwarded_zone_overrides_what_lies_above_it(serve, upstream):
    upstream.add(f"x.corp.lan. 60 A {PUBLIC}")
    serve(f'''record = {{"*.lan A {LOCAL}", "own.corp.lan 5 A {LOCAL}"}}
              local-zone = {{lan, old.corp.lan}}
              forward = "corp.lan={upstream.endpoint}"''')
    assert [outcome(name) for name in ("x.lan", "x.corp.lan", "own.corp.lan", "x.old.corp.lan")] \
        == [LOCAL, PUBLIC, LOCAL, "NXDOMAIN"]
    assert {asked.name for asked in upstream.asked()} == {"x.corp.lan"}


def test_a_large_answer_is_truncated_and_whole_over_tcp(serve):
    HOSTS.write_text("".join(f"10.0.{n >> 8}.{n & 255} many.lan\n" for n in range(1000)))
    serve()
    assert "TC" in ask("many.lan").flags
    assert len(set(ask("many.lan", tcp=True).addresses)) == 1000


def test_hosts_is_followed_and_hides_what_was_cached(serve):
    daemon = serve()
    assert outcome("a.test") == PUBLIC and outcome("b.test") == "NXDOMAIN"

    HOSTS.write_text(f"{LOCAL} a.test b.test\n")
    await_outcome(LOCAL, "a.test")
    assert outcome("b.test") == LOCAL

    HOSTS.unlink()
    await_outcome(PUBLIC, "a.test")
    daemon.await_log("no such file")


def test_a_record_hides_what_the_kernel_held(serve, kernel_cache):
    daemon = serve()
    heat(daemon)
    write_settings(f'record = "a.test A {LOCAL}"')
    reload(daemon)
    assert outcome("a.test") == LOCAL
    heat(daemon, "other.test")
    assert outcome("a.test") == LOCAL

    write_settings("")
    reload(daemon)
    assert heat(daemon).addresses == [PUBLIC]


def test_a_late_reply_does_not_hide_a_new_record(serve, upstream):
    daemon = serve()
    upstream.fault("a.test", delay_s=1)
    with Connection() as client:
        client.send(query("a.test"))
        wait_for(lambda: upstream.asked("a.test"), "the fetch")
        HOSTS.write_text(f"{LOCAL} a.test\n")
        reload(daemon)
        client.receive()
    assert outcome("a.test") == LOCAL


def test_an_alias_outlives_its_target_in_hosts(serve):
    daemon = serve('record = "www.lan CNAME db.lan" local-zone = lan')
    assert outcome("www.lan") == "SERVFAIL" and "gives SERVFAIL until" in daemon.log
    HOSTS.write_text(f"{LOCAL} db.lan\n10.0.0.2 www.lan\n")
    await_outcome(LOCAL, "www.lan")


@pytest.mark.parametrize("records, complaint", [
    (["db.lan"], "write it like"),
    (["db.lan 10.0.0.1"], "write it like"),
    (["db.lan A 10.0.0.256"], "write it like"),
    (["db.lan A 10.0.0.1 10.0.0.2"], "write it like"),
    (["db.lan A fd00::1"], "write it like"),
    (["db.lan MX 10"], "write it like"),
    (["db.lan CH TXT x"], "must be IN"),
    (["db.lan HTTPS 1 . ipv6hint=" + "a" * 46], "too long"),
    (['db.lan SVCB 1 . key06="::1,' + "a" * 40 + '(aaa)aaa"'], "too long"),
    (["db.lan A \\# 1 00"], "db.lan A"),
    (["db.*.lan A 10.0.0.1"], "first label"),
    (["*db.lan A 10.0.0.1"], "first label"),
    (["bücher.lan A 10.0.0.1"], "xn--"),
    (["@ A 10.0.0.1"], "whole name"),
    (["a.lan CNAME b.lan", "b.lan CNAME a.lan"], "must lead to"),
    (["a.lan CNAME b.lan", "a.lan TXT x", "b.lan TXT x"], "no other record"),
], ids=lambda value: value[0] if isinstance(value, list) else "")
def test_a_bad_record_is_refused(records, complaint):
    done = neardnsd("--check", "--upstream=127.0.0.10", *(f"--record={text}" for text in records))
    assert done.returncode == 2 and complaint in done.stderr


def test_the_longest_valid_ipv6hint_is_accepted():
    record = "db.lan HTTPS 1 . ipv6hint=::1," + "ffff:" * 6 + "255.255.255.255"
    assert neardnsd("--check", "--upstream=127.0.0.10", f"--record={record}").returncode == 0


@pytest.mark.parametrize("broken", ["nonsense = 1", 'listen = "127.0.0.10:53"'])
def test_files_are_followed_while_the_settings_are_broken(start_daemon, start_upstream, upstream,
                                                          broken):
    start_upstream("127.0.0.20").add("a.test. 60 A 192.0.2.2")
    write_resolv_conf(f"nameserver {upstream.address}")
    write_settings("")
    daemon = start_daemon("--config", CONFIG)

    drop_in = CONFIG.parent / "conf.d/new.conf"
    drop_in.parent.mkdir()
    drop_in.write_text(broken)
    daemon.await_log("keeping the old settings")
    HOSTS.write_text(f"{LOCAL} db.lan\n")
    write_resolv_conf("nameserver 127.0.0.20")
    await_outcome(LOCAL, "db.lan")
    await_outcome("192.0.2.2", "a.test")
    assert "bad_settings" in daemon.ctl("status").stdout

    drop_in.write_text(f'record = "new.lan A {LOCAL}"')
    await_outcome(LOCAL, "new.lan")
    assert "bad_settings" not in daemon.ctl("status").stdout
