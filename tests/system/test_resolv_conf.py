"""The daemon takes its upstreams from resolv.conf, and follows changes to that file."""

import tempfile
from pathlib import Path

import pytest

from rig import add_address, ask, wait_for, write_resolv_conf
from rig.timing import outcome

RESOLV_CONF = Path("/etc/resolv.conf")


def test_upstreams_come_from_resolv_conf_less_our_own_address(start_daemon, upstream):
    write_resolv_conf("nameserver 127.0.0.1", "nameserver ::1", f"nameserver {upstream.address}")
    daemon = start_daemon()
    assert ask("a.test").addresses == ["192.0.2.1"]
    assert daemon.stats()["queries"] == 1


def test_our_own_address_on_another_port_is_an_upstream(start_daemon, start_upstream):
    start_upstream("127.0.0.1").add("a.test. 60 A 192.0.2.1")
    start_daemon("--listen", "127.0.0.1:5300")
    assert ask("a.test", port=5300).addresses == ["192.0.2.1"]


def test_another_file_can_be_named(start_daemon, upstream, tmp_path):
    (tmp_path / "upstreams").write_text(f"nameserver {upstream.address}")
    start_daemon("--resolv-conf", tmp_path / "upstreams")
    assert ask("a.test").addresses == ["192.0.2.1"]


def test_the_upstream_flag_wins(start_daemon, start_upstream, upstream):
    other = start_upstream("127.0.0.20")
    write_resolv_conf(f"nameserver {other.address}")
    start_daemon("--upstream", upstream.endpoint)
    upstream.fault(rcode="SERVFAIL")
    with other.not_asked():
        assert ask("a.test").rcode == "SERVFAIL"


def test_lines_that_are_not_understood_are_skipped(start_daemon, upstream):
    write_resolv_conf("# a comment", "; another", "", "options ndots:5 rotate", "frobnicate 1",
                      "nameserver", "nameserver not-an-address", "search a b c",
                      f"nameserver\t{upstream.address}  # ours")
    start_daemon()
    assert ask("a.test").addresses == ["192.0.2.1"]


def test_a_scoped_ipv6_nameserver_is_used(start_daemon, start_upstream):
    add_address("fe80::1/64")
    start_upstream("fe80::1%lo").add("a.test. 60 A 192.0.2.1")
    write_resolv_conf("nameserver fe80::1%lo")
    start_daemon()
    assert ask("a.test").addresses == ["192.0.2.1"]


@pytest.mark.parametrize("clear", [write_resolv_conf, RESOLV_CONF.unlink], ids=["empty", "missing"])
def test_without_nameservers_zones_work_and_the_rest_fails(start_daemon, upstream, clear):
    clear()
    upstream.add("db.corp.test. 60 A 192.0.2.2")
    start_daemon("--forward", f"corp.test={upstream.endpoint}")
    assert ask("db.corp.test").addresses == ["192.0.2.2"]
    assert ask("a.test").rcode == "REFUSED"

    write_resolv_conf(f"nameserver {upstream.address}")
    wait_for(lambda: ask("a.test").addresses == ["192.0.2.1"], "the new server", timeout_s=5)


def rewrite(text):
    RESOLV_CONF.write_text(text)


def rename_over(text):
    Path("/etc/resolv.new").write_text(text)
    Path("/etc/resolv.new").rename(RESOLV_CONF)


def delete_and_create(text):
    RESOLV_CONF.unlink()
    RESOLV_CONF.write_text(text)


def relink(text):
    target = Path(tempfile.mkdtemp(dir="/run"), "resolv.conf")
    target.write_text(text)
    Path("/etc/resolv.new").symlink_to(target)
    Path("/etc/resolv.new").rename(RESOLV_CONF)


def rename_over_the_links_target(text):
    if not RESOLV_CONF.is_symlink():
        return relink(text)
    target = RESOLV_CONF.resolve()
    target.with_suffix(".new").write_text(text)
    target.with_suffix(".new").rename(target)


@pytest.mark.parametrize("change", [rewrite, rename_over, delete_and_create, relink,
                                    rename_over_the_links_target])
def test_a_change_is_followed_also_for_cached_names(start_daemon, start_upstream, upstream, change):
    other = start_upstream("127.0.0.20")
    other.add("a.test. 300 A 192.0.2.2")
    change(f"nameserver {upstream.address}\n")
    start_daemon()
    assert ask("a.test").addresses == ["192.0.2.1"]

    # The second change would be missed by a watch that stayed on the original file.
    for server, address in (other, "192.0.2.2"), (upstream, "192.0.2.1"):
        change(f"nameserver {server.address}\n")
        wait_for(lambda: ask("a.test").addresses == [address], "the new server", timeout_s=5)


@pytest.mark.parametrize("lines", [[], ["nameserver 127.0.0.10", "nameserver 127.0.0.20"]],
                         ids=["emptied", "same first server"])
def test_the_cache_outlives_a_change_that_names_no_other_first_server(start_daemon, upstream,
                                                                      lines):
    write_resolv_conf(f"nameserver {upstream.address}")
    daemon = start_daemon()
    ask("a.test")
    write_resolv_conf(*lines)
    wait_for(lambda: daemon.stats()["reloads"], "the change to be noticed")
    with upstream.not_asked():
        assert ask("a.test").addresses == ["192.0.2.1"]


@pytest.mark.parametrize("spoilt", ["hosts", "stubDomains"])
def test_it_is_followed_while_another_file_is_bad(start_daemon, start_upstream, tmp_path, spoilt):
    start_upstream("127.0.0.20").add("db.corp. 0 A 192.0.2.7")
    start_upstream("127.0.0.21").add("new.test. 300 A 192.0.2.8")
    (tmp_path / "hosts").write_text("192.0.2.6 box")
    (tmp_path / "stubDomains").write_text('{"corp": ["127.0.0.20"]}')
    daemon = start_daemon("--hosts", tmp_path / "hosts", "--kube-dns-dir", tmp_path)

    (tmp_path / "loop").symlink_to(spoilt)
    (tmp_path / "loop").replace(tmp_path / spoilt)
    daemon.await_log("keeping its last good values")
    write_resolv_conf("nameserver 127.0.0.21")
    wait_for(lambda: outcome("new.test") == "192.0.2.8", "the new server")
    assert (outcome("box"), outcome("db.corp")) == ("192.0.2.6", "192.0.2.7")
