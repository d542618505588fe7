"""As much of a Kubernetes API server as CoreDNS needs to list and watch a cluster's names."""

import contextlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import parse_qs, urlsplit

Object = dict[str, Any]

DISCOVERY = "discovery.k8s.io/v1"
# Each resource's kind and API version.
RESOURCES = {
    "namespaces": ("Namespace", "v1"),
    "services": ("Service", "v1"),
    "endpointslices": ("EndpointSlice", DISCOVERY),
}
# CoreDNS reads these to choose between Endpoints and EndpointSlices.
DOCUMENTS: dict[str, Object] = {
    "/version": {"major": "1", "minor": "30"},
    f"/apis/{DISCOVERY}": {"kind": "APIResourceList", "groupVersion": DISCOVERY, "resources": []},
}


class KubeApi(ThreadingHTTPServer):
    """The mock server. Objects are only ever added, so an object's resource version is its place
    in the list."""

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self._objects: list[Object] = []
        self._added = threading.Condition()
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def add_namespace(self, name: str) -> None:
        self._add("namespaces", {"name": name})

    def add_service(self, name: str, namespace: str, address: str = "None") -> None:
        """Without an address, the Service is headless."""
        self._add("services", {"name": name, "namespace": namespace},
                  spec={"type": "ClusterIP", "clusterIP": address, "clusterIPs": [address],
                        "ports": [{"name": "http", "port": 80, "protocol": "TCP"}]})

    def add_external_name(self, name: str, namespace: str, target: str) -> None:
        self._add("services", {"name": name, "namespace": namespace},
                  spec={"type": "ExternalName", "externalName": target})

    def add_pod(self, hostname: str, service: str, namespace: str, address: str) -> None:
        """Gives a headless Service a ready endpoint, as a StatefulSet does."""
        self._add("endpointslices",
                  {"name": hostname, "namespace": namespace,
                   "labels": {"kubernetes.io/service-name": service}},
                  addressType="IPv4", ports=[{"name": "http", "port": 80, "protocol": "TCP"}],
                  endpoints=[{"addresses": [address], "hostname": hostname,
                              "conditions": {"ready": True}}])

    def since(self, version: int, kind: str, wait: bool) -> tuple[list[Object], int]:
        """The objects of a kind that are newer than a version, and the latest version."""
        with self._added:
            self._added.wait_for(lambda: not wait or len(self._objects) > version)
            return ([each for each in self._objects[version:] if each["kind"] == kind],
                    len(self._objects))

    def _add(self, resource: str, metadata: Object, **fields: object) -> None:
        kind, api_version = RESOURCES[resource]
        with self._added:
            metadata["resourceVersion"] = str(len(self._objects) + 1)
            self._objects.append(
                {"kind": kind, "apiVersion": api_version, "metadata": metadata, **fields})
            self._added.notify_all()


class Handler(BaseHTTPRequestHandler):
    server: KubeApi

    def do_GET(self) -> None:
        url = urlsplit(self.path)
        resource, options = url.path.rpartition("/")[2], parse_qs(url.query)
        # A client that is refused a watch with initial events lists the objects instead.
        if "sendInitialEvents" in options or not (url.path in DOCUMENTS or resource in RESOURCES):
            self.send_error(404)
            return

        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        if url.path in DOCUMENTS:
            self._write(DOCUMENTS[url.path])
        elif "watch" in options:
            self._watch(RESOURCES[resource][0], int(options["resourceVersion"][0]))
        else:
            self._list(*RESOURCES[resource])

    def log_message(self, *_: object) -> None:
        pass

    def _list(self, kind: str, api_version: str) -> None:
        items, version = self.server.since(0, kind, wait=False)
        self._write({"kind": f"{kind}List", "apiVersion": api_version, "items": items,
                     "metadata": {"resourceVersion": str(version)}})

    def _watch(self, kind: str, version: int) -> None:
        with contextlib.suppress(ConnectionError):
            while True:
                items, version = self.server.since(version, kind, wait=True)
                for item in items:
                    self._write({"type": "ADDED", "object": item})

    def _write(self, document: Object) -> None:
        self.wfile.write(json.dumps(document).encode() + b"\n")
