"""Checks the model node without neardns, since the other tests of pods rely on its behaviour."""

import pytest

from rig import query
from rig.interception import BY_SERVICE, CLUSTER_IPS
from rig.pods import KUBE_DNS_IPS, Model


@pytest.mark.parametrize("bridged", [False, True], ids=["routed", "bridged"])
def test_the_service_answers_the_pods_whose_policy_allows_it(machine, bridged):
    model = machine.enter_context(Model())
    model.start_kube_dns("a.test. 300 A 192.0.2.2")
    pod = model.add_pod(bridged, egress=KUBE_DNS_IPS)
    for ip in CLUSTER_IPS:
        assert pod.asks(ip) == pod.asks(ip, tcp=True) == BY_SERVICE
        with pod.connect(ip, *pod.spare_sources(ip, 1)) as connection:
            assert connection.exchange(query("a.test")).addresses == BY_SERVICE

    pod.allow_egress([])
    assert [pod.asks(ip, timeout_s=0.1) for ip in CLUSTER_IPS] == [None, None]
