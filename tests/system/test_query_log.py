"""The query log has a line for each reply, and no trouble with its file reaches a client."""

import json
import os
import re
import time
from pathlib import Path

import pytest

from rig import Connection, ask, kernel, query, wait_for
from rig.load import Flood
from rig.namespace import is_real_root
from rig.process import run

FOLDER = Path("/run/logs")
LOG = FOLDER / "queries"
CONFIG = Path("/run/neardns.conf")
HOSTILE = r"\027[2j\010\255\"\\.test."

needs_users = pytest.mark.skipif(not is_real_root(), reason="this user namespace has only one user")


@pytest.fixture
def start(start_daemon, upstream):
    FOLDER.mkdir()
    FOLDER.chmod(0o777)
    return lambda *args, log=LOG, **options: start_daemon(
        "--upstream", upstream.endpoint, *(["--query-log", log] if log else []), *args, **options)


def logged(path=LOG):
    """Returns the log's complete lines, parsed."""
    return list(map(json.loads, path.read_text().split("\n")[:-1])) if path.exists() else []


def names_up_to(last, path=LOG):
    """Asks for a last name, and returns the names that were logged before it."""
    ask(last)
    wait_for(lambda: last in [line["name"] for line in logged(path)], f"{last} in {path}")
    return [line["name"] for line in logged(path)][:-1]


def test_a_line_says_who_asked_for_what_and_what_it_got(start):
    start()
    ask("A.test", source="127.0.0.66")
    [line] = wait_for(logged, "a line")
    assert abs(line.pop("time") - time.time()) < 30 and line.pop("total_ms") > 0
    assert line == {"client": "127.0.0.66", "pod": None, "name": "a.test.", "type": "A",
                    "rcode": "NOERROR", "outcome": "fetched", "answer": ["A 192.0.2.1"],
                    "kernel": False, "count": 1}
    assert LOG.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("terms, names", [
    (["name=corp.test", "name=b.test"], ["alias.test.", "x.corp.test.", "bad.corp.test."]),
    (["name=corp.test", "rcode=NXDOMAIN", "rcode=SERVFAIL"], ["x.corp.test.", "bad.corp.test."]),
    (["result=denial"], ["alias.test.", "x.corp.test."]),
    (["result=success", "client=127.0.0.66", "client=127.0.0.67"], ["a.test."]),
    (["result=error"], ["bad.corp.test."]),
    (["slower-than=60000"], []),
])
def test_the_filter_takes_one_term_of_each_kind(start, upstream, terms, names):
    upstream.add("alias.test. 300 CNAME b.test.", "b.test. 300 A 192.0.2.2")
    upstream.fault("bad.corp.test", rcode="SERVFAIL")
    daemon = start(*(f"--query-log-filter={term}" for term in terms))
    ask("a.test", source="127.0.0.67")
    ask("localhost")
    ask("alias.test", "AAAA")
    ask("x.corp.test")
    ask("bad.corp.test")
    daemon.stop()
    assert [line["name"] for line in logged()] == names


def test_the_kernels_hits_come_as_lines_with_a_count(kernel_cache, start):
    daemon = start()
    kernel.heat(daemon)
    with Connection() as client:
        for _ in range(200):
            client.exchange(query("a.test"))
    stats = daemon.stats()
    wait_for(lambda: sum(line["count"] for line in logged()) == stats["queries"], "every reply")

    by_kernel = [line for line in logged() if line["kernel"]]
    assert sum(line["count"] for line in by_kernel) == stats["kernel_hits"] > 100 > len(by_kernel)
    assert {(line["client"], *line["answer"]) for line in by_kernel} == {
        ("127.0.0.1", "A 192.0.2.1")}


def test_hostile_and_huge_answers_stay_one_line_of_text(start, upstream):
    upstream.add(rf'{HOSTILE} 300 TXT "\027]0;\"\010\255"',
                 'big.test. 300 TXT "small"',
                 "big.test. 300 TXT " + ('"' + r"\001" * 250 + '" ') * 6)
    start()
    ask(HOSTILE, "TXT")
    ask("big.test", "TXT", tcp=True)
    assert names_up_to("end.test.") == [HOSTILE, "big.test."]
    assert [line["answer"] for line in logged()[:2]] == [
        [r'TXT "\027]0;\"\010\255"'], ['TXT "small"', "..."]]
    assert re.fullmatch(rb"[ -~\n]+", LOG.read_bytes())


def test_a_dash_is_standard_output(start):
    daemon = start(log="-")
    ask("a.test")
    daemon.await_log('"name":"a.test."')


def test_a_reload_starts_a_new_file_once_the_old_one_is_renamed(start):
    daemon = start()
    names_up_to("old.test.")
    rotated = LOG.rename(FOLDER / "queries.1")
    assert daemon.ctl("reload").returncode == 0
    assert names_up_to("new.test.") == []
    assert [line["name"] for line in logged(rotated)] == ["old.test."]


def test_a_reload_turns_it_on_and_off(start):
    def reload_with(text):
        CONFIG.write_text(text)
        assert daemon.ctl("reload").returncode == 0

    CONFIG.write_text("")
    daemon = start("--config", CONFIG, log=None)
    ask("before.test")
    reload_with(f'query-log = "{LOG}"')
    assert names_up_to("during.test.") == []
    reload_with("")
    ask("after.test")
    daemon.stop()
    assert len(logged()) == 1


@needs_users
def test_it_works_in_a_directory_that_only_root_may_write(start):
    FOLDER.chmod(0o755)
    daemon = start()
    assert names_up_to("first.test.") == [] and LOG.stat().st_uid != 0

    rotated = LOG.rename(FOLDER / "queries.1")
    daemon.ctl("reload")
    daemon.await_log("Permission denied; writing to the old file")
    assert names_up_to("second.test.", rotated) == ["first.test."]


@needs_users
def test_root_follows_no_link_for_the_user(start):
    private = FOLDER / "private"
    private.touch(mode=0o600)
    LOG.symlink_to(private)
    daemon = start()
    daemon.await_log("cannot open the query log")
    assert ask("a.test").addresses
    daemon.stop()
    assert (private.stat().st_uid, private.read_text()) == (0, "")


def test_a_new_daemon_adds_to_the_same_file(start):
    old = start(control=Path("/run/control"))
    ask("old.test")
    start(control=old.control, wait=False)
    old.await_log("the new daemon has taken over")
    assert names_up_to("new.test.") == ["old.test."]


def test_a_reader_that_is_stuck_loses_lines_and_delays_no_reply(start):
    os.mkfifo(LOG)
    LOG.chmod(0o666)
    with open(os.open(LOG, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader, Flood() as flood:
        daemon = start("--kernel-cache=off")
        flood.ask(["localhost"] * 8000)
        flood.await_replies()
        assert flood.rcodes == {"NOERROR": 8000}
        daemon.await_log("lines of the query log were lost")
        stats = daemon.stats()
        lost = stats["query_log_drops"]

        os.set_blocking(reader.fileno(), True)
        for _ in range(stats["queries"] - lost):
            assert json.loads(reader.readline())["count"] == 1
        ask("after.test")
        assert json.loads(reader.readline())["name"] == "after.test."
    daemon.stop()
    assert sum(map(int, re.findall(r"(\d+) lines of the query log", daemon.log))) == lost


def test_a_full_disk_spoils_only_the_line_that_it_cuts(start):
    run("mount", "-t", "tmpfs", "-o", "size=8k", "tmpfs", FOLDER)
    (FOLDER / "other").write_text("x")
    daemon = start("--kernel-cache=off")
    for _ in range(100):
        ask("localhost")
    wait_for(lambda: daemon.stats()["query_log_drops"] + len(logged()) == 100, "each line's fate")
    assert daemon.log.count("No space left on device") == 1

    (FOLDER / "other").unlink()
    ask("after.test")
    wait_for(lambda: "after.test" in LOG.read_text(), "the next line")
    assert json.loads(LOG.read_text().splitlines()[-1])["name"] == "after.test."
