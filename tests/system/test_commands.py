"""Tests of neardnsctl's show, flush, trace, top and ready, as a person or a script uses them."""

import itertools
import json
import re
import signal
import struct
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import dns.zonefile
import pytest

import rig
from rig import Connection, ask, neardnsctl, query, wait_for
from rig.control import OnTerminal, frozen, lines, request
from rig.daemon import BUILD
from rig.load import Flood
from rig.process import run

COMMANDS = ["status", "top", "trace", "history", "show", "flush", "block", "unblock", "pin",
            "unpin", "overrides", "stats", "settings", "reload", "ready", "import"]
NAMES = ["a.test.", "b.a.test.", "ba.test."]
HOSTILE = r"\027[2j\010\255\000\;.test."
LEAVE_SCREEN = "\x1b[?1049l"


@pytest.fixture
def filled(daemon, upstream):
    upstream.add("b.a.test. 300 A 192.0.2.2", "ba.test. 300 A 192.0.2.3")
    for name in NAMES:
        ask(name)
    return daemon


def cached(daemon, *args):
    *entries, last = lines(daemon, "show", *args)
    assert last == {"shown": len(entries)}
    return sorted(entry["name"] for entry in entries)


SELECTIONS = [(["A.test"], NAMES[:1]), (["--zone", "a.test"], NAMES[:2]), (["test"], [])]


@pytest.mark.parametrize("args, selected", [*SELECTIONS, ([], NAMES)])
def test_show_selects(filled, args, selected):
    assert cached(filled, *args) == selected


@pytest.mark.parametrize("args, selected", [*SELECTIONS, (["--all"], NAMES)])
def test_flush_drops_what_is_selected_and_no_more(filled, upstream, args, selected):
    assert lines(filled, "flush", *args) == [{"flushed": len(selected)}]
    for name in NAMES:
        ask(name)
    assert [name for name in NAMES if len(upstream.asked(name[:-1])) > 1] == selected


def test_flush_drops_every_type_and_says_how_many(filled):
    ask("a.test", "AAAA")
    assert filled.ctl("flush", "a.test").stdout == "flushed 2 entries\n"


def test_show_is_a_zone_file_with_the_time_left_and_the_state(start_daemon, upstream, tmp_path):
    clock = rig.Clock(tmp_path)
    daemon = start_daemon("--upstream", upstream.endpoint, env=clock.env)
    ask("a.test")
    ask("gone.test")
    clock.suspend(100)

    text = daemon.ctl("show").stdout
    assert re.search(r"^; a\.test\. IN A: NOERROR, fresh, \dm \d+s left$", text, re.M)
    assert re.search(r"^; gone\.test\. IN A: NXDOMAIN, stale, ran out \dm \d+s ago$", text, re.M)
    assert text.endswith("; 2 entries\n")
    records = {str(rrset.name): rrset for rrset in dns.zonefile.read_rrsets(text, rdclass=None)}
    assert records["a.test."][0].address == "192.0.2.1"
    assert 140 < records["a.test."].ttl <= 200
    assert records["."].ttl == 0


def test_an_answer_with_megabytes_of_text_is_cut_and_spoils_nothing(filled, upstream):
    def many_addresses(query, _):
        """Builds the reply by hand, because dnspython would be so slow that the upstream would
        count as down."""
        question = query.question[0].name.to_wire() + b"\0\1\0\1"
        records = (struct.pack("!HHHIHI", 0xc00c, 1, 1, 300, 4, n) for n in range(1000))
        return [struct.pack("!6H", query.id, 0x8180, 1, 1000, 0, 0) + question + b"".join(records)]

    name = ".".join([r"\001" * 60] * 4) + ".test."
    upstream.fault(name[:-1], rewrite=many_addresses)
    wait_for(lambda: ask(name).rcode == "NOERROR", "the answer")
    entries = lines(filled, "show")[:-1]
    assert {entry["name"]: entry["cut"] for entry in entries} == {
        name: True, **dict.fromkeys(NAMES, False)}


def test_hostile_names_and_data_stay_text(daemon, upstream):
    upstream.add(rf'{HOSTILE} 300 TXT "\027]0;x\007\010"')
    with OnTerminal(daemon, "trace", NO_COLOR="1") as trace, \
            OnTerminal(daemon, "top", "--count", "100", NO_COLOR="1") as top:
        trace.expect("QUESTION")
        top.expect("CLIENT")
        ask(HOSTILE, "TXT")
        trace.expect(HOSTILE)
        top.expect(HOSTILE)
    shown = daemon.ctl("show", HOSTILE).stdout
    assert r'TXT "\027]0;x\007\010"' in shown
    for text in trace.output, top.output, shown:
        assert re.fullmatch(r"[ -~\r\n]+", text)
    assert lines(daemon, "flush", HOSTILE) == [{"flushed": 1}]


def test_trace_gives_each_outcome_and_where_the_time_went(daemon, upstream):
    upstream.fault("a.test", delay_s=0.05)
    upstream.fault("bad.test", rcode="SERVFAIL")
    with request(daemon, "trace") as trace, Connection() as confused:
        assert next(trace) == {"tracing": True}
        for name in "a.test", "localhost", "bad.test":
            ask(name)
        ask("a.test", tcp=True)
        confused.send(b"\0\1" + bytes(10))
        got = list(itertools.islice(trace, 5))

    assert [(line["name"], line["outcome"], line["rcode"], line["tcp"]) for line in got] == [
        ("a.test.", "fetched", "NOERROR", False), ("localhost.", "local", "NOERROR", False),
        ("bad.test.", "failed", "SERVFAIL", False), ("a.test.", "hit", "NOERROR", True),
        (None, "bad_query", "FORMERR", False)]
    assert got[0]["upstream_ms"] >= 50
    for line in got[0], got[3]:
        parts_ms = line["socket_ms"] + line["slot_ms"] + line["upstream_ms"]
        assert parts_ms == pytest.approx(line["total_ms"])


@pytest.mark.parametrize("args", [["corp.test"], ["--client", "127.0.0.64/30"]])
def test_trace_filters_by_name_and_client_and_stops_at_its_count(daemon, args):
    with OnTerminal(daemon, "trace", "--count", "2", *args, NO_COLOR="1") as trace:
        trace.expect("QUESTION")
        for n in range(3):
            ask("xcorp.test")
            ask(f"n{n}.corp.test", source="127.0.0.66")
        assert trace.wait() == 0
    rows = trace.output.splitlines()[1:]
    assert len(rows) == 2
    for n, row in enumerate(rows):
        assert re.match(rf"[\d:.]+ 127.0.0.66:\d+ +fetched +NXDOMAIN .* ms  n{n}.corp.test. A", row)


def test_trace_filters_by_slowness(daemon, upstream):
    upstream.fault("slow.test", delay_s=0.6)
    with OnTerminal(daemon, "trace", "--json", "--slower-than", "500") as trace:
        trace.expect("tracing")
        for name in ["localhost"] * 5 + ["slow.test"]:
            ask(name)
        trace.expect("slow.test.")
    assert all(float(ms) >= 500 for ms in re.findall(r'"total_ms":([^,]+),', trace.output))


def test_a_slow_trace_reader_loses_lines_and_is_told_how_many(daemon):
    ask("a.test")
    with request(daemon, "trace") as trace, Flood() as flood:
        next(trace)
        flood.ask(["a.test"] * 6000)
        flood.await_replies()
        assert flood.rcodes == {"NOERROR": 6000}

        seen = 0
        while "lost" not in (line := next(trace)):
            seen += 1
        assert line["lost"] > 0
        assert seen + line["lost"] == daemon.stats()["queries"] - 1
        ask("after.test")
        assert next(trace)["name"] == "after.test."


def test_a_person_is_told_of_lost_lines_too(daemon):
    with OnTerminal(daemon, "trace") as trace, Flood() as flood:
        trace.expect("QUESTION")
        flood.ask(["localhost"] * 6000)
        trace.expect(" lost: ")


def test_top_counts_exactly_while_names_are_few(daemon):
    with request(daemon, "top") as endless:
        top = itertools.islice(endless, 30)
        next(top)
        for _ in range(7):
            ask("a.test", source="127.0.0.66")
        ask("b.test", server="::1")

        totals = {}
        while "::1" not in totals:
            frame = next(top)
            for row in frame["names"] + frame["clients"]:
                key = row.get("name") or row["client"]
                queries, misses = totals.get(key, (0, 0))
                totals[key] = queries + row["queries"], misses + row["misses"]
    assert totals == {"a.test.": (7, 1), "127.0.0.66": (7, 1), "b.test.": (1, 1), "::1": (1, 1)}


def test_top_finds_the_busy_name_among_very_many_in_fixed_memory(start_daemon, upstream):
    def resident_kib():
        status = Path(f"/proc/{daemon.popen.pid}/status").read_text()
        return int(re.search(r"VmRSS:\s+(\d+)", status)[1])

    def count_busy(frames):
        """Counts the queries for busy.invalid in each frame, up to the frame that shows ::1."""
        count = 0
        for frame in itertools.islice(frames, 300):
            count += sum(row["queries"] for row in frame["names"] if row["name"] == "busy.invalid.")
            if any(row["client"] == "::1" for row in frame["clients"]):
                break
        return count

    def flood_with(numbers):
        flood.ask("busy.invalid" if n % 10 == 0 else f"{n:060}.{n:060}.invalid" for n in numbers)

    daemon = start_daemon("--upstream", upstream.endpoint, "--history-size", "0",
                          env={"ASAN_OPTIONS": "quarantine_size_mb=0"})
    with ThreadPoolExecutor() as pool, request(daemon, "top") as top, Flood() as flood:
        next(top)
        busy = pool.submit(count_busy, top)  # a reader that falls behind would skip frames
        flood_with(range(5000))
        before_kib = resident_kib()
        flood_with(range(5000, 50_000))
        grown_kib = resident_kib() - before_kib
        ask("localhost", server="::1")
        assert 4900 <= busy.result() <= 5000
    assert grown_kib < 2048  # the names alone are 5 MiB


def test_top_in_a_pipe_prints_plain_frames(daemon):
    done = daemon.ctl("top", "--count", "2")
    assert (done.returncode, done.stdout.count("WHERE THE TIME GOES")) == (0, 2)
    assert "\x1b" not in done.stdout
    assert [frame["entries"] for frame in lines(daemon, "top", "--count", "1")] == [0]


@pytest.mark.parametrize("ending, status", [("q", 0), ("signal", -signal.SIGINT), ("hang-up", 1)])
def test_top_gives_the_terminal_back(daemon, ending, status):
    with OnTerminal(daemon, "top") as top:
        top.expect("q quits")
        assert not top.echoes
        {"q": lambda: top.press("q"), "signal": lambda: top.popen.send_signal(signal.SIGINT),
         "hang-up": daemon.stop}[ending]()
        assert (top.wait(), top.echoes) == (status, True)
    _, after = top.output.split(LEAVE_SCREEN)
    assert ("hung up" in after) == (ending == "hang-up")


def test_top_fits_the_screen_and_says_when_its_figures_are_old(daemon):
    with OnTerminal(daemon, "top") as top, Flood() as flood:
        top.expect("q quits")
        flood.ask(f"n{n % 30}.invalid" for n in range(300))
        top.expect(".invalid.")
        with frozen(daemon):
            top.expect("loop is stalled")
    assert max(picture.count("\n") for picture in top.output.split("\x1b[H")) == 23


@pytest.mark.parametrize("env, coloured", [({}, True), ({"NO_COLOR": "1"}, False),
                                           ({"TERM": "dumb"}, False)])
def test_colour_is_for_terminals_that_want_it(daemon, env, coloured):
    with OnTerminal(daemon, "status", **env) as status:
        status.wait()
    assert ("\x1b[" in status.output) == coloured


def test_ready_tells_its_own_daemon_from_another_containers(daemon):
    def elsewhere(*args):
        return run("unshare", "--pid", "--fork", "env", "ASAN_OPTIONS=detect_leaks=0",
                   BUILD / "neardnsctl", "--control", daemon.control, "ready", *args, check=False)

    assert daemon.ctl("ready", "--own").stdout == "ready\n"
    assert elsewhere().returncode == 0
    stranger = elsewhere("--own")
    assert stranger.returncode == 1 and "another PID namespace" in stranger.stderr
    daemon.stop()
    assert daemon.ctl("ready").returncode == 1


def test_socat_is_client_enough(filled):
    requests = '{"command":"show","name":"a.test"}\n{"command":"flush"}\n{"command":"ready"}\n'
    output = subprocess.check_output(["socat", "-t", "20", "-", f"UNIX-CONNECT:{filled.control}"],
                                     input=requests, text=True, timeout=60)
    entry, shown, refusal, ready = map(json.loads, output.splitlines())
    assert entry["records"][0].endswith("IN A 192.0.2.1")
    assert (shown, list(refusal), ready["ready"]) == ({"shown": 1}, ["error"], True)


@pytest.mark.parametrize("command, arguments", [
    ("flush", {}), ("flush", {"all": False}), ("flush", {"all": True, "nmae": "a.test"}),
    ("flush", {"name": ""}), ("flush", {"name": "a.test", "zone": "test"}), ("flush", {"zone": 1}),
    ("show", {"name": "a..test"}), ("trace", {"client": "me"}), ("trace", {"slower_than_ms": "1"}),
])
def test_a_bad_request_is_refused_and_changes_nothing(filled, command, arguments):
    with request(filled, command, **arguments) as answer:
        assert list(next(answer)) == ["error"]
    assert cached(filled) == NAMES


def test_readers_that_leave_early_cost_nothing(daemon):
    ask("a.test")
    descriptors = Path(f"/proc/{daemon.popen.pid}/fd")
    before = len(list(descriptors.iterdir()))
    for command in ["show", "trace", "top"] * 10:
        with request(daemon, command):
            pass
    assert cached(daemon) == ["a.test."]
    wait_for(lambda: len(list(descriptors.iterdir())) <= before, "the daemon to hang up")


@pytest.mark.parametrize("args", [
    "flush", "flush a.test --all", "flush a b", "flush --zone a --zone b", "show a --zone b",
    "show --all", "status a.test", "top --count 0", "trace --slower-than soon",
    "trace --slower-than nan", "trace --client",
])
def test_wrong_arguments_exit_2(args):
    done = neardnsctl(*args.split())
    assert (done.returncode, done.stdout) == (2, "")


def completions(*words):
    script = Path(__file__).parents[2] / "conf/completion/neardnsctl"
    return run("bash", "-c", '. "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _neardnsctl;'
               'echo "${COMPREPLY[@]}"', script, "neardnsctl", *words).stdout.split()


def test_help_and_completion_know_the_same_commands():
    assert re.findall(r"^  (\w+)  ", neardnsctl("--help").stdout, re.M) == COMMANDS
    assert completions("--control", "top", "") == COMMANDS


@pytest.mark.parametrize("command", COMMANDS)
def test_help_and_completion_know_the_same_flags(command):
    done = neardnsctl(command, "--help")
    assert done.returncode == 0
    assert re.findall(r"^  (--\S+)", done.stdout, re.M) == completions(command, "--")


def test_flush_also_drops_an_answer_that_is_on_its_way(daemon, upstream):
    upstream.fault("a.test", delay_s=1)
    with Connection() as client:
        client.send(query("a.test"))
        wait_for(lambda: upstream.asked("a.test"), "the fetch")
        upstream.replace("a.test. 300 A 192.0.2.2")
        assert daemon.ctl("flush", "a.test").returncode == 0
        client.receive()
    assert wait_for(lambda: ask("a.test").addresses, "an answer") == ["192.0.2.2"]


@pytest.mark.parametrize("name", ["*.test", "."])
def test_flush_of_what_was_meant_as_a_zone_says_so(daemon, name):
    assert "--zone" in daemon.ctl("flush", name).stderr
