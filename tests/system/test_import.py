"""neardnsctl import gives settings that the daemon accepts, and that do what the Corefile did."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from rig import Process, add_address, ask, neardnsctl, neardnsd, wait_for, write_resolv_conf
from rig.daemon import BUILD
from rig.process import run

ROOT = Path(__file__).parents[2]
COREFILES = Path(__file__).parent / "corefiles"
COREDNS = shutil.which("coredns") or shutil.which("coredns", path=ROOT / ".cache/coredns/bin")
LINK_LOCAL, KUBE_DNS, CLUSTER, NODE = "169.254.20.10", "10.96.0.10", "10.96.7.7", "10.0.0.9"
SERVICE = "web.default.svc.cluster.local"

# For each Corefile, the lines that hold something which cannot be converted.
LEFTOVERS = {
    "answers": [], "cluster-dns": [4, 7, 11, 15, 17], "forwards": [], "hosts": [], "ipvs": [],
    "kubectl.json": [], "kubectl.yaml": [], "snippets": [], "stock.yaml": [], "stubs": [],
    "template.j2": [8, 13], "tls": [], "variables": [5, 7],
}
NAMES = [SERVICE, "a.test", "corp.example", "x.corp.example", "xcorp.example", "db.corp.example",
         "x.db.corp.example", "x.lab.example", "registry.test", "1.0.20.10.in-addr.arpa",
         "1.0.21.10.in-addr.arpa", "7.2.0.192.in-addr.arpa", "1.0.2.0.0.0.0.d.f.ip6.arpa"]


@pytest.fixture(autouse=True)
def pod(monkeypatch):
    for name, value in {
        "NODE_IP": "127.0.0.1", "KUBE_DNS_SERVICE_HOST": KUBE_DNS, "OFFICE_DNS": "10.0.0.1",
        "KUBE_DNS_UPSTREAM_SERVICE_HOST": CLUSTER, "OFFICE_ZONE": "corp.example",
    }.items():
        monkeypatch.setenv(name, value)
    write_resolv_conf(f"nameserver {NODE}\n")


@pytest.fixture
def servers(start_upstream):
    for address in (LINK_LOCAL, KUBE_DNS, CLUSTER, NODE, "10.0.0.1", "10.0.0.2"):
        add_address(address)
    return [*map(start_upstream, (CLUSTER, NODE, "10.0.0.1", "10.0.0.2")),
            start_upstream("10.0.0.2", 5353)]


@pytest.fixture
def serve(start_daemon, tmp_path):
    def serve(name):
        (tmp_path / "neardns.conf").write_text(neardnsctl("import", COREFILES / name).stdout)
        return start_daemon("--config", tmp_path / "neardns.conf", "--state-dir", tmp_path)
    return serve


def route(servers, name, via=LINK_LOCAL):
    """Returns which servers were asked for the name, whether over TCP, and the reply's data."""
    for server in servers:
        server.forget()
    rdtype = "PTR" if name.endswith(".arpa") else "A"
    reply = ask(name, rdtype, server=via)
    return ({(server.endpoint, asked.tcp) for server in servers for asked in server.asked(name)},
            sorted(reply.data))


@pytest.mark.parametrize("name", sorted(path.name for path in COREFILES.iterdir()))
def test_the_settings_pass_check_and_leftovers_have_their_lines(name, tmp_path):
    done = neardnsctl("import", COREFILES / name)
    lines = [int(re.match(rf"neardnsctl: .*/{name}:(\d+): .+", line)[1])
             for line in done.stderr.splitlines()]
    assert (lines, done.returncode) == (LEFTOVERS[name], 1 if LEFTOVERS[name] else 0)
    assert done.stdout.count("kubernetes = true\n") == 1

    (tmp_path / "neardns.conf").write_text(done.stdout)
    checked = neardnsd("--config", tmp_path / "neardns.conf", "--check")
    assert (checked.returncode, checked.stderr) == (0, "")


@pytest.mark.parametrize("file, name, server, over_tcp", [
    ("stock.yaml", SERVICE, 0, True), ("stock.yaml", "1.0.20.10.in-addr.arpa", 0, True),
    ("stock.yaml", "a.test", 1, False), ("ipvs", SERVICE, 0, True), ("ipvs", "a.test", 0, False),
    ("forwards", "x.corp.example", 2, False), ("forwards", "www.corp.example", 1, False),
    ("variables", "a.test", 1, False), ("kubectl.yaml", "a.test", 2, False),
])
def test_a_name_goes_where_the_corefile_sent_it(servers, serve, file, name, server, over_tcp):
    serve(file)
    assert route(servers, name)[0] == {(servers[server].endpoint, over_tcp)}


def test_what_coredns_did_not_cache_is_not_cached(servers, serve):
    servers[1].add("a.test. 300 A 192.0.2.1")
    serve("forwards")
    for _ in range(2):
        assert route(servers, "a.test") == ({(servers[1].endpoint, False)}, ["192.0.2.1"])


@pytest.mark.skipif(not COREDNS, reason="Debian has no CoreDNS; ./dev bench fetches one")
@pytest.mark.parametrize("file", ["stubs", "snippets", "hosts"])
def test_coredns_sends_the_same_names_to_the_same_servers(servers, serve, file):
    with Process() as coredns:
        coredns.start(COREDNS, "-conf", COREFILES / file, ready=lambda: "CoreDNS-" in coredns.log)
        expected = {name: route(servers, name) for name in NAMES}
    assert len({frozenset(asked) for asked, _ in expected.values()}) >= 3

    serve(file)
    assert {name: route(servers, name) for name in NAMES} == expected


def observe(logged):
    """What clients are told by a server with the Corefile `answers`, and what it logs."""
    seen = {}
    for name in ["a.test", "old.test", "db.test", "x.apps.test", "v4.example", "v6.example"]:
        for rdtype in ["A", "AAAA"]:
            reply = ask(name, rdtype, server=LINK_LOCAL)
            seen[name, rdtype] = reply.rcode, reply.addresses
    seen["raised"] = 15 < ask("short.test", server=LINK_LOCAL).ttl <= 20
    for name in ["pool.test", "pool.example"]:
        orders = {tuple(ask(name, server=LINK_LOCAL).addresses) for _ in range(30)}
        seen[name] = len(orders) > 1

    assert ask("gone.test", server=LINK_LOCAL).rcode == "NXDOMAIN"
    assert ask("last.example", server=LINK_LOCAL).rcode == "NXDOMAIN"
    wait_for(lambda: "last.example" in logged(), "the log")
    seen["logged"] = set(re.findall(r"\w+\.(?:test|example)\b", logged()))
    return seen


@pytest.mark.parametrize("server", ["neardns", "coredns"])
def test_aliases_filters_and_logs_do_what_coredns_does(servers, serve, machine, server):
    for name in ["a.test", "v4.example", "v6.example"]:
        servers[1].add(f"{name}. 300 A 192.0.2.1", f"{name}. 300 AAAA 2001:db8::1")
    servers[1].add("short.test. 1 A 192.0.2.1", *(f"pool.{zone}. 300 A 192.0.2.{n}"
                                                  for zone in ["test", "example"] for n in "123"))
    if server == "neardns":
        process = serve("answers")
    elif not COREDNS:
        pytest.skip("Debian has no CoreDNS; ./dev bench fetches one")
    else:
        process = machine.enter_context(Process())
        process.start(COREDNS, "-conf", COREFILES / "answers",
                      ready=lambda: "CoreDNS-" in process.log)
    started = len(process.log)

    v4, v6, empty = ("NOERROR", ["192.0.2.1"]), ("NOERROR", ["2001:db8::1"]), ("NOERROR", [])
    assert observe(lambda: process.log[started:]) == {
        **{(name, rdtype): v4 if rdtype == "A" else v6 for rdtype in ["A", "AAAA"]
           for name in ["a.test", "old.test", "db.test", "x.apps.test", "v6.example"]},
        ("v4.example", "A"): v4, ("v4.example", "AAAA"): empty,
        "raised": True, "pool.test": True, "pool.example": False,
        "logged": {"v4.example", "last.example"},
    }


def test_the_fixed_settings_are_the_daemonsets():
    def fixed(text):
        return re.findall(r"^(?!cluster-dns)[\w-]+ \+?= (?:.*,\n)*.*", text, re.M)

    shipped = (ROOT / "docker/kubernetes/neardns.conf").read_text()
    assert fixed(neardnsctl("import", COREFILES / "stock.yaml").stdout) == fixed(shipped)


def test_standard_input_may_come_from_windows():
    text = b"\xef\xbb\xbf" + (COREFILES / "stock.yaml").read_bytes().replace(b"\n", b"\r\n")
    printed = subprocess.check_output([BUILD / "neardnsctl", "import", "-"], input=text)
    assert printed.decode() == run(BUILD / "neardnsctl", "import", COREFILES / "stock.yaml").stdout


def test_json_has_the_settings_and_the_leftovers():
    reply = json.loads(neardnsctl("import", "--json", COREFILES / "variables").stdout)
    assert reply["conf"] == neardnsctl("import", COREFILES / "variables").stdout
    assert [each["line"] for each in reply["leftovers"]] == LEFTOVERS["variables"]


@pytest.mark.parametrize("args, status, error", [
    ([], 2, "usage: neardnsctl import FILE"), (["a", "b"], 2, "unexpected argument"),
    (["/missing"], 1, "cannot read /missing"), (["/"], 1, "Is a directory"),
    (["/dev/zero"], 1, "larger than 1 MiB"), (["-"], 1, "standard input: has no server block"),
])
def test_bad_input_prints_no_settings(args, status, error):
    done = neardnsctl("import", *args)
    assert (done.returncode, done.stdout) == (status, "")
    assert error in done.stderr
