"""The soak's Kubernetes node. It has two pods, whose queries neardns-node intercepts for the
daemon."""

import contextlib

import rig
from rig import kernel
from rig.interception import CLUSTER_IPS, Node
from rig.pods import Model

# The daemon's address, since neardns-node takes the rig's usual port.
HTTP_ENDPOINT = "127.0.0.1:9353"
PROBE = "probe.test"
DAEMON_FLAGS = [f"--record={PROBE} A 192.0.2.1", f"--http={HTTP_ENDPOINT}",
                *(f"--listen={ip}" for ip in ("127.0.0.1", "::1", *CLUSTER_IPS))]


class PodNode:
    """Nothing runs behind the kube-dns Service, so a query that is not intercepted is lost."""

    def __init__(self, stack: contextlib.ExitStack) -> None:
        if not kernel.is_permitted():
            raise SystemExit("soak: the kernel cache needs root outside any user namespace")
        self._stack = stack
        model = stack.enter_context(Model())
        self.pods = [model.add_pod(), model.add_pod(bridged=True)]

    def intercept(self) -> list[rig.Connection]:
        """Starts the interception, and returns a UDP socket from each pod to each ClusterIP. The
        daemon must be serving already."""
        self._stack.callback(self._stack.enter_context(Node(probe=PROBE)).kill)
        return [pod.connect(ip) for pod in self.pods for ip in CLUSTER_IPS]
