"""The daemon gives up root and its capabilities, in every thread, and can still do its work."""

import os
from pathlib import Path

import pytest

from rig import ask, neardnsd, web
from rig.namespace import is_real_root

CONTROL = Path("/run/control")
CONFIG = Path("/run/neardns.conf")
STATE = Path("/run/state")

USERS = {"root": 0, "neardns": 5300, "other": 5301, "nobody": 65534}
IDS = {**USERS, "spare": 65523}
NET_BIND_SERVICE, DAC_READ_SEARCH = 1 << 10, 1 << 2


def write_passwd(*names):
    Path("/etc/passwd").unlink()
    Path("/etc/passwd").write_text("".join(
        f"{name}:x:{IDS[name]}:{IDS[name]}::/:/bin/false\n" for name in names))


@pytest.fixture
def start(start_daemon, upstream):
    if not is_real_root():
        pytest.skip("becoming another user needs root outside any user namespace")
    write_passwd(*USERS)
    return lambda *args, **options: start_daemon("--upstream", upstream.endpoint, *args, **options)


def assert_confined(daemon, user, capabilities=NET_BIND_SERVICE):
    threads = list(Path(f"/proc/{daemon.popen.pid}/task").iterdir())
    assert len(threads) > 1
    for thread in threads:
        lines = (line.split(":", 1) for line in (thread / "status").read_text().splitlines())
        status = {field: value.split() for field, value in lines}
        assert status["Uid"] == status["Gid"] == [str(IDS[user])] * 4
        assert user == "root" or set(status["Groups"]) <= {str(IDS[user])}
        assert status["NoNewPrivs"] == ["1"]
        assert [int(status[f"Cap{kind}"][0], 16) for kind in ("Prm", "Eff", "Inh", "Amb")] == [
            capabilities, capabilities, 0, 0]


@pytest.mark.parametrize("flags, user", [([], "neardns"), (["--user=other"], "other"),
                                         (["--user=root"], "root")])
def test_root_becomes_the_user(start, flags, user):
    daemon = start(*flags, "--http", web.ENDPOINT)
    assert daemon.ctl("reload").returncode == 0 and web.status("/readyz") == 200
    assert_confined(daemon, user)


def test_without_the_default_user_it_takes_an_id_that_no_account_has(start):
    write_passwd("root", "nobody")
    assert_confined(start("--state-dir", STATE), "spare")
    assert STATE.stat().st_uid == IDS["spare"]


def test_a_snapshot_that_the_user_nobody_wrote_is_still_loaded(start, upstream):
    write_passwd("root", "nobody")
    old = start("--state-dir", STATE, "--user=nobody")
    ask("a.test")
    old.stop()
    start("--state-dir", STATE)
    with upstream.not_asked():
        assert ask("a.test").addresses == ["192.0.2.1"]


def test_if_an_account_has_that_id_it_stays_root_without_more_capabilities(start):
    write_passwd("root", "spare")
    daemon = start()
    daemon.await_log("staying root, without its capabilities")
    assert_confined(daemon, "root")


def test_a_high_port_needs_no_capability(start):
    assert_confined(start("--listen=127.0.0.1:5300"), "neardns", 0)


def test_a_user_that_does_not_exist_stops_the_start(start):
    daemon = start("--user=absent", wait=False)
    assert daemon.await_exit() == 1
    assert "cannot become user absent: there is no such user" in daemon.log


def test_a_user_that_root_may_not_become_stops_the_start(start):
    daemon = start("--user=other", wait=False, via=["setpriv", "--bounding-set=-setuid"])
    assert daemon.await_exit() == 1
    assert "cannot become user other: Operation not permitted" in daemon.log


def test_an_empty_user_is_bad_usage():
    done = neardnsd("--user=", "--check")
    assert done.returncode == 2 and "--user: needs a value" in done.stderr


def test_a_newcomer_with_a_wrong_user_leaves_the_old_daemon_serving(start):
    old = start(control=CONTROL)
    assert start("--user=absent", control=CONTROL, wait=False).await_exit() == 1
    assert ask("a.test").addresses == ["192.0.2.1"] and old.stats()["queries"] == 1


@pytest.mark.parametrize("mode, kept", [(0o644, 0), (0o600, DAC_READ_SEARCH)], ids=oct)
def test_a_reload_reads_its_file_and_binds_a_low_port(start, mode, kept):
    CONFIG.touch()
    CONFIG.chmod(mode)
    daemon = start("--config", CONFIG)
    CONFIG.write_text('listen = {"127.0.0.2"}\n')
    assert daemon.ctl("reload").returncode == 0
    assert ask("a.test", server="127.0.0.2").addresses == ["192.0.2.1"]
    assert_confined(daemon, "neardns", NET_BIND_SERVICE | kept)


def test_the_user_writes_the_snapshot(start, upstream):
    daemon = start("--state-dir", STATE)
    ask("a.test")
    daemon.stop()
    assert {path.stat().st_uid for path in (STATE, *STATE.iterdir())} == {USERS["neardns"]}

    start("--state-dir", STATE)
    with upstream.not_asked():
        assert ask("a.test").addresses == ["192.0.2.1"]


@pytest.mark.parametrize("content, owner", [("precious", 0), ("lost+found", USERS["neardns"])])
def test_a_directory_is_given_away_only_if_it_holds_nothing_else(start, content, owner):
    (STATE / content).mkdir(parents=True)
    start("--state-dir", STATE)
    assert STATE.stat().st_uid == owner


def test_the_control_socket_may_be_in_the_state_directory(start):
    start("--state-dir", STATE, control=STATE / "control")
    assert STATE.stat().st_uid == USERS["neardns"]


@pytest.mark.parametrize("users, group", [(USERS, "neardns"), (["root", "nobody"], "root")])
def test_the_control_socket_admits_only_the_group_of_a_real_user(start, users, group):
    write_passwd(*users)
    start(control=CONTROL)
    assert (CONTROL.stat().st_uid, CONTROL.stat().st_gid) == (0, USERS[group])


# This starts the daemon as a service manager would. dac_override only lets it reach a build in a
# private folder.
GRANTED = "+net_bind_service,+net_admin,+bpf,+perfmon,+dac_override"
AS_A_SERVICE = ["setpriv", "--reuid=5300", "--regid=5300", "--clear-groups",
                f"--inh-caps={GRANTED}", f"--ambient-caps={GRANTED}", "--pdeathsig=KILL"]


@pytest.mark.parametrize("via", [[], AS_A_SERVICE], ids=["root", "ambient"])
def test_a_successor_is_confined_too(start, upstream, via):
    flags = "--http", web.ENDPOINT, "--state-dir", STATE
    old = start(*flags, control=CONTROL)
    ask("a.test")
    new = start(*flags, control=CONTROL, via=via, wait=False)
    old.await_log("the new daemon has taken over")
    with upstream.not_asked():
        assert ask("a.test").addresses == ["192.0.2.1"]
    assert new.ctl("reload").returncode == 0 and web.status("/readyz") == 200
    assert_confined(new, "neardns")


@pytest.mark.parametrize("owner, stays", [("root", True), ("neardns", False)])
def test_the_control_socket_is_removed_only_from_the_users_own_directory(start, owner, stays):
    path = Path("/run/neardns/control")
    path.parent.mkdir()
    os.chown(path.parent, USERS[owner], -1)
    start(control=path).stop()
    assert path.exists() == stays
    assert start(control=path).stats()["queries"] == 0
