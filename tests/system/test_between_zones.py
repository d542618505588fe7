"""Questions whose answer must come from a different zone than the zone of their name."""

import pytest

from rig import ask
from rig.control import lines
from rig.timing import outcome

PUBLIC, PRIVATE, MOVED = "192.0.2.1", "10.0.0.1", "10.0.0.2"


@pytest.fixture
def corp(start_upstream):
    server = start_upstream("127.0.0.20")
    server.add(f"primary.corp.test. 300 A {PRIVATE}")
    return server


@pytest.fixture
def daemon(start_daemon, upstream, corp):
    upstream.add("db.test. 300 CNAME primary.corp.test.", f"primary.corp.test. 300 A {PUBLIC}")
    return start_daemon("--upstream", upstream.endpoint, "--forward", f"corp.test={corp.endpoint}")


def test_an_alias_into_a_forwarded_zone_gets_that_zones_address(daemon):
    for _ in "miss", "hit":
        assert ask("db.test").data == ["primary.corp.test.", PRIVATE]


def test_an_alias_that_its_server_leaves_unfinished_is_followed(daemon, corp):
    def alias_only(_, reply):
        reply.authority.clear()
        reply.set_rcode(0)
        return [reply]

    corp.add("www.corp.test. 300 CNAME a.test.")
    corp.fault("www.corp.test", rewrite=alias_only)
    assert ask("www.corp.test").data == ["a.test.", PUBLIC]


@pytest.mark.parametrize("alias", ["db.test", "db.corp.test"], ids=["other zone", "same zone"])
def test_flushing_a_target_flushes_its_aliases(daemon, corp, alias):
    corp.add("db.corp.test. 300 CNAME primary.corp.test.")
    assert outcome(alias) == PRIVATE
    corp.replace(f"primary.corp.test. 300 A {MOVED}")
    assert outcome(alias) == PRIVATE
    lines(daemon, "flush", "primary.corp.test")
    assert outcome(alias) == MOVED


def test_the_ds_record_of_a_forwarded_zone_comes_from_its_parent(daemon, upstream, corp):
    digest = f"1 13 2 {'ab' * 32}"
    upstream.add(f"corp.test. 300 DS {digest}")
    corp.add(f"lab.corp.test. 300 DS {digest}")
    assert ask("corp.test", "DS").data == ask("lab.corp.test", "DS").data == [digest]
    assert not corp.asked("corp.test") and not upstream.asked("lab.corp.test")
