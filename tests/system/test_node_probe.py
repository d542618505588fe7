"""The probe in conf/monitoring measures a Node process, and changes nothing that it does."""

import signal
import socket
import subprocess

import pytest

import rig
from rig import programs, wait_for, web
from rig.process import PATIENCE_S, run
from rig.service import PORT, WITH_PROBE, Service

ENDPOINT = f"127.0.0.1:{PORT}"


@pytest.fixture
def start_script(machine):
    def start(script, port):
        process = machine.enter_context(rig.Process())
        (process.folder / "script.js").write_text(script)
        process.start(*WITH_PROBE, process.folder / "script.js",
                      ready=lambda: web.status("/metrics", f"127.0.0.1:{port}") == 200)
        return process
    return start


def test_every_form_of_lookup_is_counted_and_gives_what_it_would_without(start_upstream):
    start_upstream("127.0.0.1").add("a.test. 300 A 127.0.0.1")
    forms = programs.SOURCES / "lookup_forms.mjs"
    plain, probed = run("node", forms), run(*WITH_PROBE, forms, f"http://{ENDPOINT}/metrics")
    assert "hello" in plain.stdout and probed.stdout == plain.stdout

    metrics = web.Metrics(probed.stderr.strip())
    assert metrics("neardns_nodejs_lookup_seconds_count") == int(plain.stdout.split()[0])
    assert metrics("neardns_nodejs_lookups_in_flight") == 0


def test_lookups_that_hang_are_in_flight_and_promtool_accepts_the_metrics(machine, upstream):
    upstream.fault(silent=True)
    machine.enter_context(Service(upstream.address))
    wait_for(lambda: web.metrics(ENDPOINT)("neardns_nodejs_lookups_in_flight") > 10, "a queue")
    assert web.metrics(ENDPOINT)("neardns_nodejs_lookup_threads") == 2
    subprocess.run(["promtool", "check", "metrics"], input=web.get("/metrics", ENDPOINT).text,
                   text=True, check=True)


def test_an_idle_scraper_keeps_no_process_alive(start_script):
    process = start_script("""
        const timer = setInterval(() => {}, 1000);
        process.on('SIGHUP', () => clearInterval(timer));
        console.log('ready');
    """, PORT)
    wait_for(lambda: "ready" in process.log, "the signal handler")
    with socket.create_connection(("127.0.0.1", PORT)):
        web.metrics(ENDPOINT)  # Connections are accepted in order.
        process.popen.send_signal(signal.SIGHUP)
        assert process.popen.wait(PATIENCE_S) == 0


def test_each_process_of_a_cluster_takes_the_next_free_port_and_threads_take_none(start_script):
    with socket.create_server(("127.0.0.1", PORT)):
        process = start_script("""
            const cluster = require('node:cluster');
            const { isMainThread, parentPort, Worker } = require('node:worker_threads');
            if (!isMainThread) parentPort.on('message', () => parentPort.postMessage('up'));
            else if (cluster.isPrimary) {
              new Worker(__filename).on('message', () => cluster.fork()).postMessage('up?');
            } else setImmediate(console.log, 'forked');
        """, PORT + 1)
        wait_for(lambda: "forked" in process.log, "the cluster's worker")
        assert [web.status("/metrics", f"127.0.0.1:{PORT + i}") for i in (2, 3)] == [200, None]
        assert process.log == "forked\n"


@pytest.mark.parametrize("address", ["9254", "a.test:9254", "127.0.0.1:99999", "192.0.2.1:9254",
                                     "127.0.0.1:65535"])
def test_an_address_that_cannot_be_served_costs_one_line_of_log(monkeypatch, address):
    monkeypatch.setenv("NEARDNS_PROBE", address)
    with socket.create_server(("127.0.0.1", 65535)):
        done = run(*WITH_PROBE, "--eval", "setTimeout(console.log, 50, 'done')")
    assert done.stdout == "done\n"
    [line] = done.stderr.splitlines()
    assert line.startswith(f"node-probe: cannot serve metrics on {address}: ")
