"""`neardnsctl settings` prints the settings in force, as a file that would give the same
settings."""

import json
import re
from pathlib import Path

from rig import ask, neardnsd, write_resolv_conf

CONFIG = Path("/run/neardns.conf")


def printed(daemon):
    done = daemon.ctl("settings")
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def values(daemon):
    *lines, last = map(json.loads, daemon.ctl("settings", "--json").stdout.splitlines())
    assert last == {"shown": len(lines)}
    return lines


def test_each_value_is_shown_with_its_source(start_daemon, tmp_path):
    write_resolv_conf("nameserver 127.0.0.10", "options use-vc")
    (tmp_path / "stubDomains").write_text('{"stub.test": ["127.0.0.12", "127.0.0.13:54"]}')
    CONFIG.write_text('max-ttl = 90\nforward = "corp.test=127.0.0.11"\n'
                      'zone "db.corp.test" {\nrotate = false\n}\nmin-ttl = 1\n')
    daemon = start_daemon("--config", CONFIG, "--kube-dns-dir", tmp_path, "--min-ttl", "60")

    text = re.sub(" +", " ", printed(daemon))
    for expected in [
        "\ncache-size = 32M # default\n", f"\nmax-ttl = 90s # {CONFIG}:1\n",
        "\nmin-ttl = 1m # --min-ttl\n", "\nhosts = {} # default\n",
        'zone "." {\n #upstream = "127.0.0.10:53" # /etc/resolv.conf\n'
        " #tcp = true # /etc/resolv.conf\n}\n",
        f'zone "corp.test." {{\n upstream = "127.0.0.11:53" # {CONFIG}:2, as forward\n}}\n',
        f' #upstream += "127.0.0.13:54" # {tmp_path}/stubDomains\n}}\n',
        ' #upstream = "127.0.0.11:53" # from the enclosing zone\n'
        f' rotate = false # {CONFIG}:4\n}}\n',
    ]:
        assert expected in text

    top = {line["setting"]: line for line in values(daemon) if not line["zone"]}
    flags = set(re.findall(r"^  --([\w-]+)", neardnsd("--help").stdout, re.M))
    assert flags - set(top) == {"config", "check", "help", "version", "upstream", "forward"}
    assert [top[name]["value"] for name in ["max-ttl", "rotate", "kernel-cache", "http"]] in (
        [90, True, mode, None] for mode in ["auto", "off"])
    assert (top["max-ttl"]["file"], top["max-ttl"]["line"]) == (str(CONFIG), 1)


def test_a_daemon_that_reads_the_output_has_the_same_settings(start_daemon, upstream, tmp_path):
    odd = '"a b" "${HOME}" "\\"\\\\" "é" "# /*"'
    first = start_daemon("--upstream", upstream.endpoint, "--record", f"odd.lan\tTXT {odd}",
                         "--forward", "tls.test=tls://127.0.0.11#ns.test", "--allow", "127.0.0.0/8",
                         "--local-zone", "lan", "--filter-aaaa", "--max-stale", "36h")
    text, before, answer = printed(first), values(first), ask("odd.lan", "TXT").data
    assert text.isascii() and "\t" not in text
    first.stop()

    CONFIG.write_text(text)
    second = start_daemon("--config", CONFIG)
    assert ask("odd.lan", "TXT").data == answer

    def in_force(lines):
        return [(line["zone"], line["setting"], line["value"]) for line in lines
                if line["setting"] != "control"]

    assert in_force(values(second)) == in_force(before)


def test_a_reload_shows_and_a_refused_one_does_not(start_daemon, upstream):
    CONFIG.write_text("")
    daemon = start_daemon("--config", CONFIG, "--upstream", upstream.endpoint)
    for setting, status in [("max-ttl = 5", 0), ("max-ttl = 6 nonsense = 1", 1)]:
        CONFIG.write_text(setting)
        assert daemon.ctl("reload").returncode == status
        assert "\nmax-ttl = 5s " in printed(daemon)


def test_the_most_records_are_all_shown(start_daemon, upstream):
    records = [f"host-{n}.a-zone-with-a-long-name.lan TXT {'x' * 100}" for n in range(10000)]
    drop_ins = CONFIG.parent / "conf.d"
    drop_ins.mkdir()
    for half in range(2):
        (drop_ins / f"{half}.conf").write_text(
            "".join(f'record += "{record}"\n' for record in records[half * 5000:][:5000]))
    CONFIG.write_text("")
    daemon = start_daemon("--config", CONFIG, "--upstream", upstream.endpoint)
    assert re.findall(r'^record \+?= "(.*)"', printed(daemon), re.M) == records
