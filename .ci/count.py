"""Prints "N passed, N failed" for meson's testlog.json, counting the cases inside each test."""

import json
import re
import sys
from typing import Any


def count(test: dict[str, Any]) -> tuple[int, int]:
    output = test.get("stdout", "")
    ok = test["result"] == "OK"
    passed, failed = int(ok), 0

    if check := re.search(r"Checks: (\d+), Failures: (\d+), Errors: (\d+)", output):
        failed = int(check[2]) + int(check[3])
        passed = int(check[1]) - failed
    elif pytest := re.search(r"^\d+ (passed|failed|error).* in [\d.]+s", output, re.MULTILINE):
        passed = sum(map(int, re.findall(r"(\d+) passed", pytest[0])))
        failed = sum(map(int, re.findall(r"(\d+) (?:failed|error)", pytest[0])))

    # A test that crashed, timed out or was skipped counts as one failure, although its own summary
    # reports none.
    return passed, max(failed, int(not ok))


if __name__ == "__main__":
    with open(sys.argv[1]) as log:
        counts = [count(json.loads(line)) for line in log]
    print(f"{sum(c[0] for c in counts)} passed, {sum(c[1] for c in counts)} failed")
