"""top, trace and status distinguish a failed lookup from the denied steps of a successful
search."""

import contextlib
import itertools
import json
import re
from collections import Counter

import pytest

import rig
from rig import Connection, ask, kernel, query, wait_for
from rig.cluster import Cluster
from rig.control import OnTerminal, lines, request
from rig.stubs import POD_SEARCH

NODE_SEARCH = ("zone.c.project.internal", "c.project.internal", "google.internal")
RECORDS = ("api.vendor.com. 300 CNAME edge.cdn.test.", "edge.cdn.test. 300 A 192.0.2.7",
           "example.com. 300 A 192.0.2.8", "web.prod.svc.cluster.local. 300 A 10.96.0.20")
HOSTILE = r"\027[2j\010\255\"\\.test."
WELL, ILL = "127.0.0.65", "127.0.0.66"


def look_up(connection, name, search=POD_SEARCH, types=("A", "AAAA")):
    """Asks as a resolver with ndots:5 does."""
    for step in [*(f"{name}.{suffix}" for suffix in search), name]:
        if {connection.exchange(query(step, each)).rcode for each in types} != {"NXDOMAIN"}:
            return


@pytest.fixture
def daemon(start_daemon, upstream):
    upstream.add(*RECORDS)
    return start_daemon("--upstream", upstream.endpoint, "--history-size", "0")


@pytest.fixture
def well(machine):
    return machine.enter_context(Connection(source=WELL))


@pytest.fixture
def ill(machine):
    return machine.enter_context(Connection(source=ILL))


def frames_of(daemon, traffic, *filters):
    """Returns, for each filter, one frame of top that covers all of the traffic.

    If the traffic is split between two frames, it is sent again."""
    def attempt():
        with contextlib.ExitStack() as stack:
            tops = [stack.enter_context(request(daemon, "top", **each)) for each in filters]
            before = kernel.stats(daemon)["queries"]
            traffic()
            sent = kernel.stats(daemon)["queries"] - before
            frames = [next(top) for top in tops]
        return all(frame["latency_ms"]["query"]["count"] == sent for frame in frames) and frames
    return wait_for(attempt, "the traffic to fit in one frame")


def counts(rows):
    return {row.get("name") or row["client"]: (row["queries"], row["steps"], row["nxdomain"])
            for row in rows}


def failing(daemon):
    status = json.loads(daemon.ctl("--json", "status").stdout)
    return [problem for problem in status["problems"] if problem["cause"] == "failing_client"]


def test_top_counts_a_walk_under_the_name_at_which_it_ends(daemon, well, ill):
    def traffic():
        look_up(well, "api.vendor.com", POD_SEARCH + NODE_SEARCH)
        for name in "example.com", "web.prod", "web.prod.svc.cluster.local":
            look_up(well, name)
        look_up(ill, "gone.vendor.com")
        ill.exchange(query("db.prod.svc.cluster.local"))

    whole, denied, of_one = frames_of(daemon, traffic, {}, {"rcode": "nxdomain"}, {"client": ILL})
    failures = {"gone.vendor.com.": (2, 6, 2), "db.prod.svc.cluster.local.": (1, 0, 1)}
    assert counts(whole["folded"]["names"]) == {
        "api.vendor.com.": (2, 12, 0), "example.com.": (2, 6, 0),
        "web.prod.svc.cluster.local.": (4, 8, 0), **failures}
    assert counts(whole["folded"]["clients"]) == {WELL: (8, 26, 0), ILL: (3, 6, 3)}
    assert counts(whole["clients"]) == {WELL: (34, 0, 26), ILL: (9, 0, 9)}
    for frame in denied, of_one:
        assert counts(frame["folded"]["names"]) == failures
        assert counts(frame["folded"]["clients"]) == {ILL: (3, 6, 3)}


def test_top_limits_how_many_filters_run_at_once(daemon):
    with contextlib.ExitStack() as stack:
        for n in [0, 1, 2, 3, 3]:
            stack.enter_context(request(daemon, "top", name=f"n{n}"))
        daemon.stats()
        assert "4 other filters" in daemon.ctl("top", "--count", "1").stderr


def traced(daemon, traffic, count, *args):
    """The rcode and the question of each line that trace prints for a person."""
    with OnTerminal(daemon, "trace", "--count", str(count), *args, NO_COLOR="1") as trace:
        trace.expect("QUESTION")
        traffic()
        assert trace.wait() == 0
    rows = re.findall(r"([A-Z]+) +[\d.,]+ ms  (.*)\r", trace.output)
    return [(rcode, re.sub(r"(  \((?!after)| in [\d.,]+ ms).*", "", rest)) for rcode, rest in rows]


def test_trace_gives_a_walk_one_line_and_a_missing_service_its_own(daemon, well, ill):
    def traffic():
        ill.exchange(query("db.prod.svc.cluster.local"))
        look_up(well, "api.vendor.com", POD_SEARCH + NODE_SEARCH, ["A"])
        look_up(well, "web.prod")
        look_up(well, "gone.prod.svc.cluster.local", types=["A"])

    assert sorted(traced(daemon, traffic, 5)) == [
        ("NOERROR",
         "api.vendor.com. A -> CNAME edge.cdn.test., A 192.0.2.7  (after 6 search steps"),
        ("NOERROR", "web.prod.svc.cluster.local. A -> A 10.96.0.20  (after 1 search step"),
        ("NOERROR", "web.prod.svc.cluster.local. AAAA  (after 1 search step"),
        ("NXDOMAIN", "db.prod.svc.cluster.local. A"),
        ("NXDOMAIN", "gone.prod.svc.cluster.local. A  (after 3 search steps")]


@pytest.mark.parametrize("args, first", [
    ([], "gone.test. A  (after 3 search steps"),
    (["--steps"], "example.com.default.svc.cluster.local. A"),
])
def test_trace_of_nxdomain_leaves_out_walks_that_succeed(daemon, well, args, first):
    def traffic():
        for name in "example.com", "gone.test":
            look_up(well, name, types=["A"])
    assert traced(daemon, traffic, 1, "--rcode", "NxDomain", *args) == [("NXDOMAIN", first)]


def test_each_filter_selects_its_replies(daemon, well):
    walk = [f"api.vendor.com.{suffix}." for suffix in POD_SEARCH]
    selections = [
        ({"name": "vendor.com"}, [*walk, "api.vendor.com."]),
        ({"name": "cdn.test"}, ["api.vendor.com."]),
        ({"name": "web"}, ["web.prod.svc.cluster.local."]),
        ({"address": "192.0.2.0/29"}, ["api.vendor.com."]),
        ({"address": "10.96.0.20", "rcode": "NOERROR"}, ["web.prod.svc.cluster.local."]),
        ({"rcode": "nxdomain"}, walk),
    ]

    def traffic():
        look_up(well, "api.vendor.com", types=["A"])
        for name in "example.com", "web.prod.svc.cluster.local":
            well.exchange(query(name))

    for selection, names in selections:
        with request(daemon, "trace", **selection) as trace:
            next(trace)
            traffic()
            traffic()
            assert [line["name"] for line in itertools.islice(trace, 2 * len(names))] == names * 2


@pytest.mark.parametrize("args", [["--rcode", "NODATA"], ["--address", "web"], ["--pod", ""]])
def test_a_filter_that_could_match_nothing_is_refused(daemon, args):
    done = daemon.ctl("trace", *args)
    assert done.returncode == 1 and f'"{args[1]}" is not' in done.stderr


def test_status_names_only_the_client_that_fails_and_only_for_a_while(
        start_daemon, upstream, well, ill, tmp_path):
    upstream.add(*RECORDS)
    clock = rig.Clock(tmp_path)
    daemon = start_daemon("--upstream", upstream.endpoint, "--history-size", "0", env=clock.env)
    for _ in range(20):
        look_up(well, "api.vendor.com", POD_SEARCH + NODE_SEARCH)
    look_up(ill, "gone.test")
    assert failing(daemon) == []

    for name in ["gone.test", "gone.test", "example.com"] * 6:
        look_up(ill, name)
    [problem] = failing(daemon)
    assert (problem["client"], problem["name"]) == (ILL, "gone.test.")
    assert "140 of its 152 replies were NXDOMAIN" in problem["text"]

    clock.suspend(15)
    assert failing(daemon) == []


def test_status_blames_a_client_for_errors_only_while_the_upstream_is_well(daemon, upstream, ill):
    for rdtype in ["AXFR", "AXFR", "A"] * 40:
        ill.exchange(query("a.test", rdtype))
    [problem] = failing(daemon)
    assert "80 of its 120 replies were errors" in problem["text"]

    upstream.fault(rcode="SERVFAIL")
    for n in range(5):
        ask(f"n{n}.test")
    [status] = lines(daemon, "status", exits=3)
    assert [problem["cause"] for problem in status["problems"] if "zone" in problem
            or "client" in problem] == ["upstream_failing"]


def test_status_counts_the_kernels_hits(kernel_cache, daemon, ill):
    kernel.heat(daemon, "gone.test", source=ILL)
    assert kernel.hits_during(daemon, lambda: ill.exchange(query("gone.test")), 100) > 50
    assert [problem["client"] for problem in failing(daemon)] == [ILL]


def test_hostile_names_and_answers_stay_text(daemon, upstream, ill):
    upstream.add(f"alias.test. 300 CNAME x.{HOSTILE}", rf'x.{HOSTILE} 300 TXT "\027]0;\"\010\255"')
    [(_, shown)] = traced(daemon, lambda: ask("alias.test", "TXT"), 1)
    assert shown == rf'alias.test. TXT -> CNAME x.{HOSTILE}, TXT "\027]0;\"\010\255"'

    for _ in range(100):
        ill.exchange(query(HOSTILE))
    text = daemon.ctl("status").stdout
    assert HOSTILE in text and re.fullmatch(r"[ -~\n]+", text)


def test_one_command_names_the_pod_that_causes_an_nxdomain_storm(machine):
    def traffic():
        for pod, name in [(web, "api.vendor.com"), (cart, "web.prod")] * 3 + [(storm, "db.typo")]:
            look_up(connections[pod], name)

    def frame_for_a_person(*args):
        with OnTerminal(cluster.daemon, "top", "--count", "1", *args, NO_COLOR="1") as top:
            while top.popen.poll() is None:
                traffic()
            assert top.wait() == 0
        return top.output.split("CLIENT")[1]

    cluster = machine.enter_context(Cluster())
    cluster.upstream.add(*RECORDS)
    web, cart, storm = *cluster.pods, cluster.add_pod()
    cluster.install()
    names = {web: "shop/web-7d9f8-x2x4z", cart: "shop/webcart-0", storm: "jobs/billing-5c6b7-k8s9q"}
    for pod, name in names.items():
        pod.set_name(name)
    connections = {pod: machine.enter_context(pod.connect()) for pod in names}

    # The other pods get three times as many NXDOMAIN replies, from walks that succeed.
    first_client = frame_for_a_person("--rcode", "NXDOMAIN").splitlines()[1]
    assert first_client.endswith(f"{storm.ips[0]} {names[storm]}")

    for _ in range(8):
        traffic()
    done = cluster.daemon.ctl("status")
    assert (done.returncode, done.stdout.count("PROBLEM: failing_client")) == (3, 1)
    assert re.search(rf"Most lookups of client {storm.ips[0]} \(pod {names[storm]}\) fail: "
                     r"(\d+) of its \1 replies were NXDOMAIN .* such as db\.typo\. Next",
                     " ".join(done.stdout.split()))

    shares = cluster.daemon.ctl("history", "--rcode", "NXDOMAIN").stdout.split("+STEPS  CLIENT\n")
    print(shares[1])
    assert re.match(rf" +[\d,]+ +100.0% +[\d,]+  {names[storm]}\n", shares[1])

    for wanted, pods in [("web", [web]), ("shop/web-7d9f8-x2x4z", [web]), ("shop/", [web, cart]),
                         ("jobs/billing", [storm])]:
        with request(cluster.daemon, "trace", pod=wanted) as trace:
            next(trace)
            for connection in [*connections.values()] * 2:
                connection.exchange(query("a.test"))
            seen = Counter(line["pod"] for line in itertools.islice(trace, 2 * len(pods)))
        assert seen == {names[pod]: 2 for pod in pods}
