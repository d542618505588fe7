"""Small programs that the rig runs. Those in C are compiled at first use."""

import atexit
import functools
import os
import shutil
import tempfile
from pathlib import Path

from ..process import run

SOURCES = Path(__file__).parent


@functools.cache
def build(compiler: str, source: str, *flags: str) -> Path:
    folder = tempfile.mkdtemp(prefix="neardns-")
    atexit.register(shutil.rmtree, folder)
    output = Path(folder, Path(source).stem)
    run(compiler, "-D_GNU_SOURCE", *flags, "-o", output, SOURCES / source)
    return output


def preload(source: str) -> dict[str, str]:
    """Returns an environment that preloads the source file's functions into a process."""
    return {
        "LD_PRELOAD": str(build("cc", source, "-shared", "-fPIC")),
        # AddressSanitizer otherwise insists on being the first library.
        "ASAN_OPTIONS": os.environ.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0",
    }
