"""Checks that includes and calls point one way, and that the core does no I/O and reads no clock.

Usage: layout.py SRC_DIR BUILT_SRC_DIR
"""

import graphlib
import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

# A part may include these parts or headers, and whatever they may include.
USES = {
    "util": "",
    "stats": "util",
    "wire": "util",
    "cache": "wire",
    "resolver": "cache stats",
    "life": "resolver",
    "history": "resolver",
    "listen":  "wire stats",
    "upstream": "wire",
    "config": "wire",
    "control": "util",
    "http": "stats",
    "kernel": "cache stats",
    "pods": "util",
    "daemon": "life history listen upstream config control http kernel pods",
    "import": "util",
    "cli": "control/protocol.h import",
    "node": "wire http pods",
    "host": "config",
}

# Within these parts, no file may call one that calls it back, directly or through others.
WITHOUT_CYCLES = ["wire", "cache", "resolver", "life", "history", "upstream", "daemon"]

CORE = ["wire", "cache", "resolver", "life", "history"]

# All that the core may call outside itself. What is not listed counts as I/O.
PURE = re.compile(
    r"""(__)?(mem[a-z]+|str[a-z]+|bcmp|v?snprintf|[cm]alloc|realloc(array)?|free)(_chk)?
    | qsort(_r)? | bsearch | in6addr_\w+
    | nd_(hash|buffer_\w+|timers_\w+|stats_\w+|histogram_\w+)
    | nd_addr_(bytes|from_bytes|equal|same_host|port|text|host_text|mapped|unmapped)
    | ldns_(str2rdf_dname|dname_new_frm_data|wire2rr|\w+2str|(rdf|rr|buffer)_\w+)
    | ldns_(rdf2buffer_str|lookup_by_id|rcodes|int_to_hexdigit)
    | __(asan|ubsan|sanitizer|gcov|stack_chk|assert)_\w+ | _GLOBAL_OFFSET_TABLE_""",
    re.VERBOSE,
)


def reach(part: str) -> set[str]:
    return {part}.union(*(reach(used) for used in USES.get(part, "").split()))


def wrong_includes(src: Path) -> Iterator[str]:
    for path in sorted(src.rglob("*.[ch]")):
        part = path.relative_to(src).parts[0]
        if part not in USES:
            yield f"{path}: {part} has no place in the layout"
        for header in re.findall(r'^#include "(.+)"', path.read_text(), re.MULTILINE):
            if "/" in header and not {header, header.split("/")[0]} & reach(part):
                yield f"{path}: {part} may not include {header}"


def symbols(built: Path, part: str, which: str) -> set[str]:
    command = ["nm", "--portability", which, str(built / part / f"lib{part}.a")]
    lines = subprocess.check_output(command, text=True).splitlines()
    return {line.split()[0] for line in lines if line and not line.endswith(":")}


def impure_calls(built: Path) -> Iterator[str]:
    own = {name for part in CORE for name in symbols(built, part, "--defined-only")}
    for part in CORE:
        for name in sorted(symbols(built, part, "--undefined-only") - own):
            if not PURE.fullmatch(name):
                yield f"{part} calls {name}, which is not known to be free of I/O"


def call_cycles(built: Path) -> Iterator[str]:
    for part in WITHOUT_CYCLES:
        command = ["nm", "--portability", "--extern-only", "--print-file-name",
                   str(built / part / f"lib{part}.a")]
        rows = re.findall(r"([\w.]+\.c)\.o\]?: (\w+) (\w)",
                          subprocess.check_output(command, text=True))
        home = {name: file for file, name, kind in rows if kind != "U"}
        calls: dict[str, set[str]] = {file: set() for file in home.values()}
        for file, name, kind in rows:
            if kind == "U" and name in home:
                calls[file].add(home[name])
        if not any(calls.values()):
            yield f"{part}: found no calls between its files, so nothing was checked"
        try:
            graphlib.TopologicalSorter(calls).prepare()
        except graphlib.CycleError as error:
            yield f"{part} has a call cycle: {' -> '.join(reversed(error.args[1]))}"


if __name__ == "__main__":
    src, built = map(Path, sys.argv[1:])
    faults = [*wrong_includes(src), *impure_calls(built), *call_cycles(built)]
    sys.exit("\n".join(faults) or None)
