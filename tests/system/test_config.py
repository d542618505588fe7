"""Settings from flags and from the file, and how mistakes in them are reported."""

import re
from pathlib import Path

import pytest

from rig import ask, neardnsd

SAMPLE = Path(__file__).resolve().parents[2] / "conf" / "neardns.conf"


@pytest.fixture
def config(tmp_path):
    return tmp_path / "neardns.conf"


def test_the_file_has_the_names_of_the_flags(start_daemon, start_upstream, upstream, config):
    corp = start_upstream("127.0.0.20")
    corp.add("db.corp.test. 60 A 192.0.2.2")
    config.write_text(f"""
        listen = {{"127.0.0.1:5300"}}
        upstream = {{"{upstream.endpoint}"}}
        forward = {{"corp.test={corp.endpoint}"}}
        cache-size = 2M
    """)
    daemon = start_daemon("--config", config)
    assert ask("a.test", port=5300).addresses == ["192.0.2.1"]
    assert ask("db.corp.test", port=5300).addresses == ["192.0.2.2"]
    assert daemon.stats()["cache_max_bytes"] == 2 << 20


def test_a_flag_replaces_its_setting_and_leaves_the_others(start_daemon, upstream, config):
    config.write_text(f'listen = {{"127.0.0.1:5300"}}\nupstream = {{"{upstream.endpoint}"}}\n')
    start_daemon("--config", config, "--listen", "127.0.0.1:5301")
    assert ask("a.test", port=5301).addresses == ["192.0.2.1"]
    with pytest.raises(ConnectionRefusedError):
        ask("a.test", port=5300)


def test_without_config_the_file_that_help_names_is_read(start_daemon, upstream):
    default = Path(re.search(r"/\S+/neardns\.conf", neardnsd("--help").stdout)[0])
    if default.parents[1] not in (Path("/etc"), Path("/usr/local/etc")):
        pytest.skip(f"this build's prefix puts {default} outside the sandbox")
    default.parent.mkdir()
    default.write_text(f'upstream = {{"{upstream.endpoint}"}}\n')
    start_daemon()
    assert ask("a.test").addresses == ["192.0.2.1"]


def test_the_sample_file_serves_as_it_is(start_daemon, upstream):
    start_daemon("--config", SAMPLE, "--upstream", upstream.endpoint)
    assert ask("a.test").addresses == ["192.0.2.1"]


def test_check_passes_beside_a_running_daemon(daemon):
    assert neardnsd("--check", "--config", SAMPLE, "--control", daemon.control).returncode == 0
    assert daemon.stats()["queries"] == 0


@pytest.mark.parametrize("mode", [["--check"], []], ids=["check", "start"])
@pytest.mark.parametrize("line, cause", [
    ("cache-size = 64Q", "64Q"),
    ('listen = {"127.0.0.1:99999"}', "127.0.0.1:99999"),
    ('upstream = {"dns.example"}', "dns.example"),
    ('allow = {"10.0.0.0/33"}', "10.0.0.0/33"),
    ("frobnicate = 1", "frobnicate"),
])
def test_an_error_names_the_file_line_and_cause(config, line, cause, mode):
    config.write_text(f"# A comment.\n\n{line}\n# Another.\n")
    done = neardnsd("--config", config, *mode)
    assert done.returncode == 1
    assert done.stderr.startswith(f"neardnsd: {config}:3: ") and cause in done.stderr


def test_a_file_that_was_named_must_exist(config):
    done = neardnsd("--config", config)
    assert done.returncode == 1
    assert str(config) in done.stderr and "No such file" in done.stderr


@pytest.mark.parametrize("args", [["--frobnicate"], ["--listen"], ["--cache-size", "64Q"],
                                  ["--forward", "corp.test"], ["stray"]], ids=" ".join)
def test_bad_usage_exits_2_and_is_quoted(args):
    done = neardnsd(*args)
    assert done.returncode == 2
    assert done.stderr.startswith("neardnsd: ") and args[-1] in done.stderr


def test_help_lists_the_flags():
    done = neardnsd("--help")
    assert done.returncode == 0
    assert set(re.findall(r"--([a-z-]+)", done.stdout)) >= {
        "config", "check", "listen", "upstream", "resolv-conf", "forward", "allow", "cache-size",
        "control"}
