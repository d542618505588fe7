"""A mock cluster for the kubectl plugin. Its neardns pods run the real neardnsctl.

The plugin reaches the cluster either through a stand-in for kubectl, or through the real kubectl
and `ApiServer`."""

from __future__ import annotations

import base64
import hashlib
import json
import os
import shutil
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any
from urllib.parse import parse_qs, urlsplit

from .daemon import BUILD, Daemon
from .process import PATIENCE_S
from .programs import kubectl as stand_in

Object = dict[str, Any]

PLUGIN = Path(__file__).resolve().parents[3] / "kubectl/kubectl-neardns"


class Cluster:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.state: Object = {"nodes": [], "pods": [], "commands": {}, "forbidden": []}
        self.env = {**os.environ, "PATH": f"{folder}:{PLUGIN.parent}:{os.environ['PATH']}",
                    "HOME": str(folder), "TMPDIR": str(folder), "KUBECONFIG": os.devnull,
                    "STAND_IN_CLUSTER": str(folder / "cluster.json"), "TERM": "xterm"}
        self._start = [str(PLUGIN)]
        (folder / "kubectl").write_text(
            f'#!/bin/sh\nexec {sys.executable} -IS {stand_in.__file__} "$@"\n')
        (folder / "kubectl").chmod(0o755)

    def use_real_kubectl(self, server: ApiServer) -> None:
        """Switches to the real kubectl, which finds the server under a non-default context."""
        (self.folder / "kubectl").unlink()
        (self.folder / "a config").write_text(json.dumps({
            "apiVersion": "v1", "kind": "Config",
            "clusters": [{"name": "rig", "cluster": {"server": server.url}}],
            "contexts": [{"name": "rig", "context": {"cluster": "rig"}}]}))
        self._start = [str(shutil.which("kubectl")), "neardns", "--context", "rig",
                       f"--kubeconfig={self.folder}/a config"]

    def add_node(self, name: str, **labels: str) -> None:
        self.state["nodes"].append({"metadata": {"name": name, "labels": labels}})

    def add_pod(self, namespace: str, name: str, node: str | None, **spec: object) -> Object:
        """Adds a pod, whose creation time is later than that of every pod before it."""
        if node:
            spec["nodeName"] = node
        created = f"2025-01-01T00:00:{len(self.state['pods']):02}Z"
        pod = {"metadata": {"name": name, "namespace": namespace, "labels": {},
                            "creationTimestamp": created},
               "spec": spec,
               "status": {"phase": "Running" if node else "Pending"}}
        self.state["pods"].append(pod)
        return pod

    def add_neardns(self, name: str, node: str | None, daemon: Daemon | None, ready: bool = True,
                    namespace: str = "kube-system") -> Object:
        """Adds a neardns pod. If `daemon` is None, the pod's container is not running."""
        pod = self.add_pod(namespace, name, node, containers=[{"name": "node"}],
                           initContainers=[{"name": "neardns", "restartPolicy": "Always"}])
        pod["metadata"]["labels"]["app.kubernetes.io/name"] = "neardns"
        pod["status"]["conditions"] = [{"type": "Initialized", "status": "True"},
                                       {"type": "Ready", "status": str(ready)}]
        self.state["commands"][f"{namespace}/{name}"] = daemon and [
            str(BUILD / "neardnsctl"), "--control", str(daemon.control)]
        return pod

    def command(self, *args: str) -> list[str]:
        """Returns the command that starts the plugin. It must be run with `env`."""
        (self.folder / "cluster.json").write_text(json.dumps(self.state))
        (self.folder / "calls").write_text("")
        return [*self._start, *args]

    def neardns(self, *args: str, stdin: str = "") -> subprocess.CompletedProcess[str]:
        done = subprocess.run(self.command(*args), env=self.env, input=stdin, text=True,
                              capture_output=True, timeout=3 * PATIENCE_S)
        assert not list(self.folder.glob("kubectl-neardns.*")), "the plugin left its files"
        return done

    def calls(self, verb: str) -> list[list[str]]:
        """The arguments of each call with this verb that the plugin's last run made to kubectl."""
        calls = map(json.loads, (self.folder / "calls").read_text().splitlines())
        return [call for call in calls if call[0] == verb]


class ApiServer(ThreadingHTTPServer):
    """The part of the Kubernetes API that `kubectl get` and `kubectl exec` without input need."""

    def __init__(self, cluster: Cluster) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.state = cluster.state
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def server_close(self) -> None:
        self.shutdown()
        super().server_close()


_KINDS = {"nodes": "Node", "pods": "Pod"}
_DISCOVERY: dict[str, Object] = {
    "/api": {"kind": "APIVersions", "versions": ["v1"]},
    "/apis": {"kind": "APIGroupList", "groups": []},
    "/api/v1": {"kind": "APIResourceList", "groupVersion": "v1", "resources": [
        {"name": name, "singularName": kind.lower(), "kind": kind, "namespaced": kind == "Pod",
         "verbs": ["get", "list"]} for name, kind in _KINDS.items()]},
}
_WEBSOCKET_GUID = "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"  # RFC 6455


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    server: ApiServer

    def do_GET(self) -> None:
        url = urlsplit(self.path)
        options, words, namespace = parse_qs(url.query), url.path.split("/")[3:], None
        if words[:1] == ["namespaces"] and len(words) > 2:
            namespace, words = words[1], words[2:]

        if url.path in _DISCOVERY:
            self._reply(200, _DISCOVERY[url.path])
        elif not words or words[0] not in _KINDS:
            self._refuse(404, "NotFound", "not found")
        elif words[0] in self.server.state["forbidden"]:
            self._refuse(403, "Forbidden", f"{words[0]} is forbidden")
        elif words[-1] == "exec":
            self._exec(self.server.state["commands"][f"{namespace}/{words[1]}"], options)
        else:
            self._get(namespace, {key: values[0] for key, values in options.items()}, *words)

    def do_POST(self) -> None:
        """kubectl tries a refused `exec` again, with SPDY."""
        self.do_GET()

    def log_message(self, *_: object) -> None:
        pass

    def _get(self, namespace: str | None, options: dict[str, str], resource: str,
             name: str | None = None) -> None:
        items = stand_in.select(self.server.state[resource], name, namespace,
                                options.get("labelSelector"), options.get("fieldSelector"))
        if not name:
            self._reply(200, {"kind": _KINDS[resource] + "List", "items": items})
        elif items:
            self._reply(200, {"kind": _KINDS[resource], **items[0]})
        else:
            self._refuse(404, "NotFound", f'{resource} "{name}" not found')

    def _exec(self, command: list[str] | None, options: dict[str, list[str]]) -> None:
        if not command or options["container"] != ["neardns"]:
            self._refuse(400, "", "container not found")
            return

        key = hashlib.sha1((self.headers["Sec-WebSocket-Key"] + _WEBSOCKET_GUID).encode())
        self.send_response(101)
        self.send_header("Connection", "Upgrade")
        self.send_header("Upgrade", "websocket")
        self.send_header("Sec-WebSocket-Accept", base64.b64encode(key.digest()).decode())
        self.send_header("Sec-WebSocket-Protocol", "v5.channel.k8s.io")
        self.end_headers()

        done = subprocess.run([*command, *options["command"][1:]], capture_output=True)
        failure = {"status": "Failure", "reason": "NonZeroExitCode", "details": {
            "causes": [{"reason": "ExitCode", "message": str(done.returncode)}]}}
        status = json.dumps(failure if done.returncode else {"status": "Success"}).encode()
        for channel, data in enumerate([done.stdout, done.stderr, status], 1):
            for start in range(0, len(data), 100):
                payload = bytes([channel]) + data[start:start + 100]
                self.wfile.write(bytes([0x82, len(payload)]) + payload)
        self.wfile.write(b"\x88\x02\x03\xe8")  # a normal closure
        self.rfile.read(1)
        self.close_connection = True

    def _refuse(self, code: int, reason: str, message: str) -> None:
        self._reply(code, {"kind": "Status", "status": "Failure", "code": code, "reason": reason,
                           "message": message})

    def _reply(self, code: int, document: Object) -> None:
        body = json.dumps({"apiVersion": "v1", **document}).encode()
        self.send_response(code)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)
