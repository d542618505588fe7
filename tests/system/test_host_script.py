"""neardns-host with a real daemon, in a folder that stands for the host's file system.

systemd and D-Bus are replaced by small scripts. tests/guest/host tests with the real programs.
"""
import json
import os
import re
from pathlib import Path
import pytest
from rig import ask
from rig.daemon import BUILD
from rig.process import run

SOURCE = Path(__file__).parents[2] / "systemd/host"


@pytest.fixture
def update(daemon, tmp_path, monkeypatch):
    """Runs "neardns-host update" on a host whose systemd-resolved uses DNS over TLS."""
    def write(name, text):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        path.chmod(0o755)

    paths = {"config_dir": tmp_path / "etc/neardns", "share_dir": tmp_path, "helper_dir": BUILD,
             "bindir": tmp_path / "bin", "container_address": "169.254.53.53"}
    for name in ["neardns-host.in", "resolv.sh"]:
        text = re.sub(r"(?<!\w)/(etc|run|var)/", rf"{tmp_path}/\1/", (SOURCE / name).read_text())
        write(name, re.sub(r"@(\w+)@", lambda match: str(paths[match[1]]), text))

    manager = json.dumps({"data": [{"DNSOverTLS": {"data": "yes"}, "DNSSEC": {"data": "no"}}]})
    write("bin/busctl", f"""#!/bin/sh
        case $* in *GetAll*) echo '{manager}' ;; *) cat {tmp_path}/links ;; esac""")
    write("bin/systemctl", '#!/bin/sh\n[ "$*" = "--quiet is-active dbus" ]')
    write("bin/id", "#!/bin/sh\necho 0")
    write("bin/neardnsctl", f'#!/bin/sh\nexec {BUILD}/neardnsctl --control {daemon.control} "$@"')
    write("etc/neardns/conf.d/host.conf", "")
    write("run/systemd/resolve/stub-resolv.conf", "nameserver 127.0.0.53\n")
    (tmp_path / "etc/resolv.conf").symlink_to("../run/systemd/resolve/stub-resolv.conf")
    monkeypatch.setenv("PATH", f"{tmp_path}/bin:{os.environ['PATH']}")

    def update(links):
        write("links", links)
        run(tmp_path / "neardns-host.in", "update")
    return update


def test_behind_resolveds_stub_only_a_change_of_links_flushes_the_cache(upstream, update):
    for links, fetches in [("lan", 1), ("lan", 1), ("lan vpn", 2), ("lan vpn", 2), ("lan", 3)]:
        update(links)
        assert ask("a.test").addresses == ["192.0.2.1"]
        assert len(upstream.asked("a.test")) == fetches, links
