"""A node's iptables rules, as text for iptables-restore, in the shape that the real ones have.

Routed pods have Calico's chains, which dispatch by device and keep their verdict in the mark.
Bridged pods have a chain for each source, as under kube-router. kube-proxy translates the Service.
"""

from collections.abc import Sequence

BRIDGE = "cni0"

CLEAR = "-j MARK --set-xmark 0/0xf0000"
ALLOW, ALLOWED = "-j MARK --set-xmark 0x10000/0x10000", "-m mark --mark 0x10000/0x10000"
FROM_POD = "0x40000/0x40000"


def for_node(cluster_ip: str, endpoint: str) -> str:
    translations = "\n".join(
        f"-A KUBE-SERVICES -d {cluster_ip} -p {protocol} --dport 53 -j DNAT --to {endpoint}"
        for protocol in ("udp", "tcp"))
    return f"""
        *raw
        -A PREROUTING {CLEAR}
        -A PREROUTING -i cali+ -j MARK --set-xmark {FROM_POD}
        -A PREROUTING -m mark --mark {FROM_POD} -m rpfilter --validmark --invert -j DROP
        -A OUTPUT {CLEAR}
        COMMIT
        *nat
        :KUBE-SERVICES -
        -A PREROUTING -j KUBE-SERVICES
        -A OUTPUT -j KUBE-SERVICES
        {translations}
        COMMIT
        *filter
        :FORWARD DROP
        :cali-INPUT -
        :cali-OUTPUT -
        :cali-wl-to-host -
        :cali-from-wl -
        :cali-to-wl -
        :by-source -
        -A INPUT -j cali-INPUT
        -A INPUT -j by-source
        -A cali-INPUT -i cali+ -g cali-wl-to-host
        -A cali-INPUT {ALLOWED} -j ACCEPT
        -A cali-INPUT {CLEAR}
        -A cali-wl-to-host -j cali-from-wl
        -A cali-wl-to-host -j ACCEPT
        -A OUTPUT -j cali-OUTPUT
        -A OUTPUT -j by-source
        -A cali-OUTPUT {ALLOWED} -j ACCEPT
        -A cali-OUTPUT -o cali+ -j RETURN
        -A cali-OUTPUT {CLEAR}
        -A FORWARD -j by-source
        -A FORWARD -i cali+ -j cali-from-wl
        -A FORWARD -o cali+ -j cali-to-wl
        -A FORWARD {ALLOWED} -j ACCEPT
        -A cali-from-wl -j DROP
        -A cali-to-wl -j DROP
        COMMIT
    """


def for_routed_pod(veth: str) -> str:
    return _filter(_endpoint(f"from-{veth}"), _endpoint(f"to-{veth}"),
                   f"-I cali-from-wl -i {veth} -g from-{veth}",
                   f"-I cali-to-wl -o {veth} -g to-{veth}")


def for_bridged_pod(veth: str, sources: Sequence[str]) -> str:
    return _filter(_endpoint(f"from-{veth}"),
                   *(f"-A by-source -s {source} -j from-{veth}" for source in sources))


def for_policy(direction: str, veth: str, destinations: Sequence[str]) -> str:
    """Returns rules that allow DNS "from" or "to" a pod for these destinations only."""
    chain = f"policy-{direction}-{veth}"
    return _filter(f":{chain} -", *(f"-A {chain} -d {destination} -p {protocol} --dport 53 {ALLOW}"
                                    for destination in destinations for protocol in ("udp", "tcp")))


def _endpoint(chain: str) -> str:
    return f"""
        :{chain} -
        :policy-{chain} -
        -A {chain} -m conntrack --ctstate RELATED,ESTABLISHED -j ACCEPT
        -A {chain} -m conntrack --ctstate INVALID -j DROP
        -A {chain} -j MARK --set-xmark 0/0x30000
        -A {chain} -m mark --mark 0/0x20000 -j policy-{chain}
        -A {chain} {ALLOWED} -j RETURN
        -A {chain} -j DROP
    """


def _filter(*rules: str) -> str:
    return "\n".join(["*filter", *rules, "COMMIT", ""])
