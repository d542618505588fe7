"""New settings apply while the daemon serves, and bad ones change nothing."""

import itertools
import signal
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from rig import Connection, query, wait_for
from rig.load import steady_traffic
from rig.timing import outcome, time_until

PUBLIC, CORP = "192.0.2.1", "192.0.2.2"
FORWARD = 'forward = {"corp.test=127.0.0.20"}'


class ConfigMap:
    """A file laid out as a kubelet mounts it: neardns.conf -> ..data/neardns.conf -> ..1/."""

    def __init__(self, folder):
        self.folder = folder
        self.path = folder / "neardns.conf"
        self.path.symlink_to("..data/neardns.conf")
        self.versions = itertools.count()
        self.swap("")

    def rewrite(self, text):
        self.path.write_text(f"{text}\n")

    def rename(self, text):
        (self.folder / "new").write_text(f"{text}\n")
        (self.folder / "new").replace(self.path)

    def swap(self, text):
        version = self.folder / f"..{next(self.versions)}"
        version.mkdir()
        (version / "neardns.conf").write_text(f"{text}\n")
        (self.folder / "..data_tmp").symlink_to(version.name)
        (self.folder / "..data_tmp").replace(self.folder / "..data")


@pytest.fixture
def config(tmp_path):
    return ConfigMap(tmp_path)


@pytest.fixture
def daemon(start_daemon, start_upstream, upstream, config):
    """A daemon for which db.corp.test changes its address once FORWARD is in force."""
    upstream.add(f"db.corp.test. 300 A {PUBLIC}")
    start_upstream("127.0.0.20").add(f"db.corp.test. 300 A {CORP}")
    daemon = start_daemon("--config", config.path, "--upstream", upstream.endpoint)
    assert outcome("db.corp.test") == PUBLIC
    return daemon


@pytest.fixture
def traffic(machine, daemon, upstream):
    """Sends hits and slow misses over UDP and one TCP connection. Every reply must be right."""
    def client(tcp, pattern, rcode):
        connection = machine.enter_context(Connection(tcp=tcp))

        def check(n):
            assert connection.exchange(query(pattern.format(n))).rcode == rcode
        return check

    assert outcome("a.test") == PUBLIC
    # Only the cache can now give the right answer.
    upstream.remove("a.test")
    upstream.fault(delay_s=0.05)
    return steady_traffic(client(False, "a.test", "NOERROR"), client(True, "a.test", "NOERROR"),
                          client(False, "udp{}.test", "NXDOMAIN"),
                          client(True, "tcp{}.test", "NXDOMAIN"))


def reload(daemon):
    done = daemon.ctl("reload")
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("change", [ConfigMap.rewrite, ConfigMap.rename, ConfigMap.swap])
def test_a_changed_file_applies_and_loses_neither_query_nor_cache(config, traffic, change):
    with traffic:
        for text, address in (FORWARD, CORP), ("", PUBLIC):
            change(config, text)
            assert time_until(lambda: outcome("db.corp.test") == address, limit_s=5) < 5


def test_the_command_returns_once_the_change_applies_and_loses_nothing(daemon, config, traffic):
    with traffic:
        for text, address in [(FORWARD, CORP), ("", PUBLIC)] * 3:
            config.swap(text)
            reload(daemon)
            assert outcome("db.corp.test") == address


def test_sighup_reloads_and_loses_nothing(daemon, traffic):
    # The file stays the same, so that only the signal can be the cause.
    with traffic:
        for count in range(1, 6):
            daemon.popen.send_signal(signal.SIGHUP)
            wait_for(lambda: daemon.stats()["reloads"] == count, "the reload")


def test_a_pending_miss_is_answered_by_its_zones_new_server(daemon, upstream, config):
    upstream.fault("www.corp.test", silent=True)
    with Connection() as client:
        client.send(query("www.corp.test"))
        wait_for(lambda: upstream.asked("www.corp.test"), "the fetch")
        config.swap(FORWARD)
        reload(daemon)
        assert client.receive().rcode == "NXDOMAIN"


@pytest.mark.parametrize("line, culprit", [
    ('upstream = {"ns.corp.test"}', "ns.corp.test"),
    ("cache-size = 64Q", "64Q"),
    ("frobnicate = 1", "frobnicate"),
], ids=["server by name", "bad value", "unknown setting"])
def test_a_bad_file_is_reported_and_the_old_settings_stay(daemon, config, line, culprit):
    config.swap(FORWARD)
    reload(daemon)

    config.swap(f"# No forward.\n{line}")
    wait_for(lambda: "keeping the old settings" in daemon.log, "the report")
    done = daemon.ctl("reload")
    assert done.returncode == 1
    for report in daemon.log, done.stderr:
        assert "neardns.conf:2" in report and culprit in report
    assert outcome("db.corp.test") == CORP

    config.swap("")
    wait_for(lambda: outcome("db.corp.test") == PUBLIC, "the mended file to apply")


def test_a_missing_file_is_reported_and_the_old_settings_stay(daemon, config):
    config.swap(FORWARD)
    reload(daemon)
    config.path.unlink()
    done = daemon.ctl("reload")
    assert done.returncode == 1 and str(config.path) in done.stderr
    assert outcome("db.corp.test") == CORP


def test_listen_changes_without_disturbing_the_addresses_that_stay(daemon, config, traffic, tcp):
    with traffic:
        config.swap('listen = {"127.0.0.1:53", "127.0.0.2:53"}')
        reload(daemon)
        assert outcome("a.test", server="127.0.0.2", tcp=tcp) == PUBLIC

        config.swap('listen = {"127.0.0.1:53"}')
        reload(daemon)
        with pytest.raises(ConnectionRefusedError):
            outcome("a.test", server="127.0.0.2", tcp=tcp)


def test_an_address_that_is_taken_leaves_all_the_old_settings(daemon, config):
    with socket.create_server(("127.0.0.3", 53)):
        config.swap(f'listen = {{"127.0.0.2:53", "127.0.0.3:53"}}\n{FORWARD}')
        done = daemon.ctl("reload")
        assert done.returncode == 1 and "127.0.0.3:53" in done.stderr
        assert outcome("db.corp.test") == PUBLIC
        with pytest.raises(ConnectionRefusedError):
            outcome("a.test", server="127.0.0.2")


@pytest.mark.parametrize("first, second", [("127.0.0.2", "0.0.0.0"), ("0.0.0.0", "127.0.0.2")])
def test_an_address_that_overlaps_our_own_asks_for_a_restart(daemon, config, first, second):
    config.swap(f'listen = "{first}:54"')
    reload(daemon)
    config.swap(f'listen = "{second}:54"')
    done = daemon.ctl("reload")
    assert done.returncode == 1 and "overlaps" in done.stderr and "restart" in done.stderr


def test_allow_changes_who_is_served(daemon, config):
    assert outcome("a.test", source="127.0.0.66") == PUBLIC
    config.swap('allow = {"127.0.0.1/32"}')
    reload(daemon)
    with Connection(source="127.0.0.66") as outsider:
        outsider.send(query("a.test"))
        assert outcome("a.test") == PUBLIC
        assert (daemon.stats()["access_refusals"], daemon.stats()["hits"]) == (1, 1)

    config.swap("")
    reload(daemon)
    assert outcome("a.test", source="127.0.0.66") == PUBLIC


@pytest.mark.parametrize("stubs, warning", [
    ('{"a.example": ["ns.example"], "corp.test": ["127.0.0.20"]}', "is not an IP address"),
    ('{"corp.test": ["127.0.0.21"], "corp.test": ["127.0.0.20"]}', "the last one counts"),
], ids=["server by name", "repeated key"])
def test_a_bad_entry_in_the_kube_dns_config_map_stops_neither_reload_nor_start(
        start_daemon, start_upstream, upstream, tmp_path, stubs, warning):
    start_upstream("127.0.0.20").add(f"db.corp.test. 300 A {CORP}")
    flags = "--upstream", upstream.endpoint, "--kube-dns-dir", tmp_path
    first = start_daemon(*flags)
    (tmp_path / "stubDomains").write_text(stubs)
    reload(first)
    first.await_log(warning)
    assert outcome("db.corp.test") == CORP
    first.stop()

    start_daemon(*flags).await_log(warning)
    assert outcome("db.corp.test") == CORP


def test_status_shows_an_unreadable_file_until_it_is_mended(start_daemon, upstream, tmp_path):
    (tmp_path / "stubDomains").write_text("{")
    daemon = start_daemon("--upstream", upstream.endpoint, "--kube-dns-dir", tmp_path)
    assert outcome("a.test") == PUBLIC
    status = daemon.ctl("status").stdout
    assert "bad_settings" in status and "stubDomains:1:" in status

    (tmp_path / "stubDomains").write_text("{}")
    reload(daemon)
    assert "bad_settings" not in daemon.ctl("status").stdout


def test_ten_thousand_warnings_take_a_few_lines(start_daemon, upstream, config, tmp_path):
    daemon = start_daemon("--config", config.path, "--upstream", upstream.endpoint,
                          "--hosts", tmp_path / "hosts", "--local-zone", "lan")
    config.swap("\n".join(f'record += "a{n}.lan CNAME gone.lan"' for n in range(10000)))
    assert daemon.ctl("--timeout", "15", "reload").returncode == 0  # slow under the sanitizers
    daemon.await_log("reloaded the settings")
    assert daemon.log.count("gives SERVFAIL") == 10 and "are not shown" in daemon.log


@pytest.mark.parametrize("succeeds", [True, False], ids=["taken over", "given up"])
def test_the_command_waits_out_a_hand_over(start_daemon, start_upstream, upstream, succeeds):
    # The new daemon does not take over until its own server answers.
    slow = start_upstream("127.0.0.11")
    slow.add(f"a.test. 300 A {PUBLIC}")
    slow.fault(silent=True)
    control = Path("/run/control")
    old = start_daemon("--upstream", upstream.endpoint, control=control)
    assert outcome("a.test") == PUBLIC
    new = start_daemon("--upstream", slow.endpoint, control=control, wait=False)
    wait_for(slow.asked, "the new daemon to try its server")

    with ThreadPoolExecutor() as pool:
        command = pool.submit(reload, old)
        time.sleep(0.3)
        assert not command.done()
        slow.heal() if succeeds else new.kill()
        command.result()
    (new if succeeds else old).await_log("reloaded the settings")
    assert old.stats()["reloads"] == 1
