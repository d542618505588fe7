"""Witnesses show in the operator's commands, and hold in the kernel cache and across a
hand-over."""

import time

import pytest

from rig import ask, control, wait_for
from rig.kernel import heat, hits_during, stats

DENIED = "api.vendor.com.cluster.local"
WITNESS = "com.cluster.local"
LIFETIME_S = 2


@pytest.fixture
def start(start_daemon, upstream, tmp_path):
    upstream.add("default.svc.cluster.local. 30 TXT namespace")
    config = tmp_path / "neardns.conf"
    config.write_text(f"""upstream = {{"{upstream.endpoint}"}}
        zone "cluster.local" {{
            kubernetes = true
            max-negative-ttl = {LIFETIME_S}s
        }}""")
    return lambda **options: start_daemon("--config", config, control=tmp_path / "control",
                                          **options)


def witness_of(daemon, name):
    return control.lines(daemon, "show", name)[0]["witness"]


def keep_asking(seconds):
    for _ in range(seconds * 10):
        assert ask(DENIED).rcode == "NXDOMAIN"
        time.sleep(0.1)


def start_vouching(start):
    daemon = start()
    wait_for(lambda: keep_asking(1) or stats(daemon)["saved_queries"], "a witness to vouch", 30)
    return daemon


def succeed(start, old):
    new = start(wait=False)
    old.await_log("the new daemon has taken over")
    old.stop()
    return new


def vouches_for_two_lifetimes(upstream):
    """A stall of the machine can let the witness expire, so a test retries until this holds
    once."""
    before = len(upstream.asked(DENIED))
    keep_asking(2 * LIFETIME_S)
    return len(upstream.asked(DENIED)) == before


def test_show_names_the_witness(start, upstream):
    daemon = start_vouching(start)
    wait_for(lambda: ask(DENIED) and witness_of(daemon, DENIED) == f"{WITNESS}.", "the witness")
    assert witness_of(daemon, WITNESS) is None
    wait_for(lambda: ask(DENIED) and f"its witness {WITNESS}. " in daemon.ctl("show").stdout,
             "the witness in text")


def test_the_kernel_gives_a_denial_that_a_witness_keeps_fresh(kernel_cache, start, upstream):
    daemon = start_vouching(start)
    wait_for(lambda: vouches_for_two_lifetimes(upstream), "only the witness to be asked", 30)
    assert heat(daemon, DENIED).rcode == "NXDOMAIN"
    wait_for(lambda: hits_during(daemon, lambda: keep_asking(2 * LIFETIME_S)) >= 36,
             "nearly all of 40 queries to be answered in the kernel", 30)


def test_a_successor_goes_on_vouching(start, upstream):
    new = succeed(start, start_vouching(start))
    wait_for(lambda: vouches_for_two_lifetimes(upstream), "only the witness to be asked", 30)
    assert stats(new)["guesses"] == 0


def test_a_successor_knows_of_a_record_below_a_witness(start, upstream):
    upstream.add(f"rewritten.{WITNESS}. 30 A 192.0.2.7")
    old = start()
    assert ask(f"rewritten.{WITNESS}").addresses == ["192.0.2.7"]
    succeed(start, old)
    wait_for(lambda: keep_asking(1) or upstream.asked(f"vendor.{WITNESS}"), "a deeper witness", 30)
    assert not upstream.asked(WITNESS)
