"""Each test causes one kind of trouble. `status` and the metrics must report it, and no other.

A busy machine adds real trouble of its own, by stalling the daemon or the scripted upstream. So,
as in rig/timing.py, the expectation is never loosened, but has to be met in one of a few tries,
each with a new daemon. A wrong diagnosis is wrong in every try."""

import contextlib
import json
import time

import pytest

import rig
from rig import Connection, ask, query, wait_for, web
from rig.control import frozen, lines

TRIES = 8
NOISY = "127.0.0.66"


def count_over(metrics, histogram, bound_s):
    return metrics(f"{histogram}_count") - metrics(f"{histogram}_bucket", le=bound_s)


def symptoms(metrics):
    seen = {
        "loop lag": count_over(metrics, "neardns_loop_lag_seconds", "0.131072"),
        "socket wait": count_over(metrics, "neardns_socket_wait_seconds", "0.016384") >= 20,
        "slot wait": count_over(metrics, "neardns_slot_wait_seconds", "0.016384"),
        "slow exchanges": count_over(metrics, "neardns_upstream_seconds", "0.262144"),
        "slow fetches": metrics("neardns_zone_slow_fetches_total"),
        "failed fetches": metrics("neardns_zone_failed_fetches_total"),
        "delayed fetches": metrics("neardns_zone_delayed_fetches_total"),
        "zone refusals": metrics("neardns_zone_overload_refusals_total"),
        "client refusals": metrics("neardns_zone_client_refusals_total"),
        "missed refreshes": metrics("neardns_zone_missed_refreshes_total"),
        "drops": metrics("neardns_socket_drops_total"),
        "server down": not metrics("neardns_server_up", zone="corp.test."),
    }
    return {name for name, present in seen.items() if present}


def ask_together(names, sources=(None,), meanwhile=contextlib.nullcontext):
    """Sends every query before it reads a reply. The sources take turns."""
    wires = [query(name) for name in names]
    with contextlib.ExitStack() as stack:
        clients = [stack.enter_context(Connection(source=source)) for source in sources]
        turns = [clients[n % len(clients)] for n in range(len(wires))]
        with meanwhile():
            for client, wire in zip(turns, wires):
                client.send(wire)
        for client in turns:
            client.receive_wire()


def stall(daemon, seconds):
    """Stalls the daemon, so that queries for a cached name pile up in its socket."""
    @contextlib.contextmanager
    def stalled():
        with frozen(daemon):
            yield
            time.sleep(seconds)

    ask("a.test")
    ask_together(["a.test"] * 40, meanwhile=stalled)


def new_names(count):
    return [f"n{n}.corp.test" for n in range(count)]


def nothing(daemon, upstream):
    for name in new_names(10) * 2:
        ask(name)


def stalled_loop(daemon, upstream):
    stall(daemon, 0.6)


def socket_queue(daemon, upstream):
    stall(daemon, 0.025)


def slow_upstream(daemon, upstream):
    upstream.fault("n0.corp.test", delay_s=0.5)
    ask("n0.corp.test")


def failing_upstream(daemon, upstream):
    upstream.fault(rcode="SERVFAIL")
    for name in new_names(4):
        ask(name)


def full_zone(daemon, upstream):
    upstream.fault(delay_s=0.05)
    ask_together(new_names(18), sources=[f"127.0.1.{n}" for n in range(1, 19)])


def noisy_client(daemon, upstream):
    upstream.fault(delay_s=0.05)
    ask_together(new_names(18), sources=[NOISY])


def too_many_names_in_use(daemon, upstream):
    upstream.set_soa(ttl_s=2, minimum_s=2)
    for name in new_names(30) * 2:
        ask(name)
    time.sleep(2)


def upstream_down(daemon, upstream):
    upstream.stop()
    assert ask("n0.corp.test").rcode == "REFUSED"
    daemon.await_log("is down")


CORP = {"zone": "corp.test."}
TROUBLES = {
    nothing: (None, set()),
    stalled_loop: ({"cause": "loop_stalled"}, {"loop lag", "socket wait"}),
    socket_queue: ({"cause": "socket_queue"}, {"socket wait"}),
    slow_upstream: ({"cause": "upstream_slow", "name": "n0.corp.test.", **CORP},
                    {"slow exchanges", "slow fetches"}),
    failing_upstream: ({"cause": "upstream_failing", "name": "n3.corp.test.", **CORP},
                       {"failed fetches"}),
    full_zone: ({"cause": "zone_full", **CORP}, {"slot wait", "delayed fetches", "zone refusals"}),
    noisy_client: ({"cause": "noisy_client", "client": NOISY, **CORP}, {"client refusals"}),
    too_many_names_in_use: ({"cause": "refreshes_behind", **CORP}, {"missed refreshes"}),
    upstream_down: ({"cause": "upstream_down", "upstream": "127.0.0.20:53", **CORP},
                    {"server down"}),
}


def facts(status):
    return [{key: value for key, value in problem.items() if key not in ("text", "advice")}
            for problem in status["problems"]]


def status_of(daemon):
    done = daemon.ctl("status", "--json")
    status = json.loads(done.stdout)
    assert status["healthy"] == (not status["problems"])
    assert done.returncode == (0 if status["healthy"] else 3)
    return status


def in_some_try(attempt, expected):
    for _ in range(TRIES):
        print(got := attempt())
        if got == expected:
            break
    assert got == expected


@pytest.mark.parametrize("trouble", TROUBLES, ids=lambda trouble: trouble.__name__)
def test_status_and_metrics_point_at_the_cause_and_no_other(upstream, tmp_path, trouble):
    def attempt():
        with rig.Upstream("127.0.0.20") as corp, \
                rig.Daemon("--config", config, "--upstream", upstream.endpoint,
                           "--http", web.ENDPOINT) as daemon:
            trouble(daemon, corp)
            beats = web.metrics()("neardns_loop_lag_seconds_count")
            wait_for(lambda: web.metrics()("neardns_loop_lag_seconds_count") > beats, "a heartbeat")
            return facts(status_of(daemon)), symptoms(web.metrics())

    config = tmp_path / "neardns.conf"
    config.write_text('zone "corp.test" {\n upstream = {"127.0.0.20"}\n max-pending = 16\n'
                      'refresh-rate = 2\n}\n')
    problem, expected_symptoms = TROUBLES[trouble]
    in_some_try(attempt, ([problem] if problem else [], expected_symptoms))


def test_a_server_that_has_long_been_down_does_not_hide_a_slow_one(upstream, tmp_path):
    def attempt():
        clock = rig.Clock(tmp_path)
        with rig.Daemon("--upstream", "127.0.0.99", "--upstream", upstream.endpoint,
                        env=clock.env) as daemon:
            ask("a.test")
            daemon.await_log("is down")
            forget_the_past(clock)
            slow_upstream(daemon, upstream)
            return [problem["cause"] for problem in status_of(daemon)["problems"]]

    in_some_try(attempt, ["upstream_down", "upstream_slow"])


def forget_the_past(clock):
    """Advances the clock until no earlier event is in the period that `status` judges."""
    for _ in range(4):
        clock.suspend(60)
        time.sleep(0.25)


def test_the_longest_stall_is_reported_until_it_is_old(upstream, tmp_path):
    def attempt():
        clock = rig.Clock(tmp_path)
        with rig.Daemon("--upstream", upstream.endpoint, env=clock.env) as daemon:
            stall(daemon, 1.2)
            stall(daemon, 0.3)
            text = status_of(daemon)["problems"][0]["text"]
            assert int(text.split("stood still for ")[1].split()[0]) > 1000
            forget_the_past(clock)
            return facts(status_of(daemon))

    in_some_try(attempt, [])


def test_a_daemon_that_does_not_answer_is_called_stalled(daemon):
    with frozen(daemon):
        done = daemon.ctl("status", "--timeout", "1")
        [status] = lines(daemon, "status", "--timeout", "1", exits=3)
    assert done.returncode == 3
    assert "event loop is stalled" in done.stdout
    assert (status["healthy"], facts(status)) == (False, [{"cause": "loop_stalled"}])


def test_status_for_people_has_the_figures_and_ends_with_the_verdict(daemon, upstream):
    ask("a.test")
    upstream.stop()
    ask("b.test")
    daemon.await_log("is down")
    done = daemon.ctl("status")
    figures, verdict = done.stdout.split("PROBLEM: upstream_down\n")
    assert (done.returncode, done.stderr) == (3, "")
    for text in f"pid {daemon.popen.pid},", "127.0.0.1:53", "Zone .", "whole query":
        assert text in figures
    assert [upstream.endpoint, "down"] in [line.split()[:2] for line in figures.splitlines()]
    assert f'Upstream {upstream.endpoint} of zone "."' in verdict and "Next: Check" in verdict
    assert "HEALTHY" not in done.stdout


def test_a_refused_reload_is_a_problem_whatever_bytes_it_quotes(start_daemon, upstream, tmp_path):
    config = tmp_path / "neardns.conf"
    config.write_text("")
    daemon = start_daemon("--config", config, "--upstream", upstream.endpoint)
    config.write_bytes(b'cache-size = "\xff\x1b"\n')
    assert daemon.ctl("reload").returncode == 1
    [text] = [problem["text"] for problem in status_of(daemon)["problems"]
              if problem["cause"] == "bad_settings"]
    assert "cache-size" in text and text.isascii() and text.isprintable()
