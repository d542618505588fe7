"""Stands in for `kubectl get` and `kubectl exec`, on the cluster in the file $STAND_IN_CLUSTER.

Each call is logged to the file `calls` in the same folder. The tests hold the real kubectl to
the same expectations; see rig/kubectl.py."""

import json
import os
import re
import signal
import sys
from typing import Any

Object = dict[str, Any]


def field(item: Any, path: str) -> str:
    for key, kind in re.findall(r'\.(\w+)(?:\[\?\(@\.type=="(\w+)"\)])?', path):
        item = (item or {}).get(key)
        if kind:
            item = next((each for each in item or [] if each["type"] == kind), None)
    return "<none>" if item is None else "true" if item is True else str(item)


def select(items: list[Object], name: str | None, namespace: str | None, labels: str | None,
           fields: str | None) -> list[Object]:
    def matches(item: Object) -> bool:
        metadata = item["metadata"]
        return (name in (None, metadata["name"])
                and namespace in (None, metadata.get("namespace", namespace))
                and labels in (None, *map("=".join, metadata["labels"].items()))
                and fields in (None, f"spec.nodeName={field(item, '.spec.nodeName')}"))
    return list(filter(matches, items))


def get(cluster: Object, options: dict[str, str], kind: str, name: str | None = None) -> int:
    resource = kind.rstrip("s") + "s"
    namespace = None if "--all-namespaces" in options else options.get("--namespace", "default")
    if resource in cluster["forbidden"]:
        print(f"Error from server (Forbidden): {resource} is forbidden", file=sys.stderr)
        return 1
    for item in select(cluster[resource], name, namespace, options.get("--selector"),
                       options.get("--field-selector")):
        columns = options["--output"].removeprefix("custom-columns=").split(",")
        print("   ".join(field(item, column) for column in columns))
    return 0


def execute(cluster: Object, options: dict[str, str], name: str, program: str, *args: str) -> int:
    assert program == options["--container"] + "ctl" == "neardnsctl"
    command = cluster["commands"][f"{options['--namespace']}/{name}"]
    if not command:
        print("Error from server: container not found", file=sys.stderr)
        return 1

    wired = [] if "--stdin" in options else [(os.POSIX_SPAWN_OPEN, 0, os.devnull, os.O_RDONLY, 0)]
    child = os.posix_spawn(command[0], [*command, *args], os.environ, file_actions=wired)
    signal.signal(signal.SIGTERM, lambda *_: os.kill(child, signal.SIGKILL))
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    if status > 0:
        print(f"command terminated with exit code {status}", file=sys.stderr)
    return status if status >= 0 else 128 + signal.SIGTERM


def main(args: list[str]) -> int:
    path = os.environ["STAND_IN_CLUSTER"]
    with open(path) as file, open(os.path.dirname(path) + "/calls", "a") as calls:
        cluster = json.load(file)
        calls.write(json.dumps(args) + "\n")

    ours, rest = args[:args.index("--")], args[args.index("--") + 1:]
    options = {word.partition("=")[0]: word.partition("=")[2] for word in ours if word[0] == "-"}
    verb, *words = [word for word in ours if word[0] != "-"] + rest
    return get(cluster, options, *words) if verb == "get" else execute(cluster, options, *words)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
