#!/usr/bin/env python3
"""Compiles the C blocks of the README and docs/. Run it from the repository's root:

    tests/manual.py LIBRARY COMPILER [FLAG...]

A block that defines a function is a file, and any other the body of a function. A line `<!-- given: DECLARATIONS -->`
before it declares what it takes from elsewhere. The blocks of a page with a line `<!-- one program -->` are the body of
one main(), which is also run: the lines of the page's `text` blocks must be among those that it prints.
"""

import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

BLOCK = re.compile(r"^(?:<!-- given: (.*) -->\n)?```c\n((?s:.*?))^```", re.MULTILINE)
FUNCTION = re.compile(r"^\w[\w *]* \*?\w+\(.*\) \{$", re.MULTILINE)
INCLUDE = re.compile(r"^#include .*", re.MULTILINE)
FLAGS = ["-std=gnu11", "-Iinclude", "-Itests", "-Wall", "-Wextra", "-Werror", "-Wno-unused", "-Wunused-result"]


def blocks(page: Path) -> Iterator[tuple[str, str]]:
    """What each is given, and its code, marked so that the compiler's messages name the page."""
    text = page.read_text(encoding="utf-8")
    for block in BLOCK.finditer(text):
        line = text.count("\n", 0, block.start(2)) + 1
        yield block[1] or "", f'#line {line} "{page}"\n{block[2]}'


def source(given: str, code: str) -> str:
    head = ["#include <sinter/sinter.h>", *INCLUDE.findall(code), given]
    body = INCLUDE.sub("", code)
    return "\n".join([*head, body if FUNCTION.search(code) else f"int main(void) {{\n{body}}}"]) + "\n"


def compiles(command: list[str], text: str, *arguments: str) -> bool:
    return subprocess.run([*command, "-x", "c", "-", *arguments], input=text.encode(), check=False).returncode == 0


def runs(page: Path, command: list[str], library: Path) -> bool:
    with tempfile.TemporaryDirectory() as folder:
        program = f"{folder}/program"
        text = source("", "".join(code for _, code in blocks(page)))
        if not compiles(command, text, "-x", "none", str(library), f"-Wl,-rpath,{library.parent}", "-o", program):
            return False
        environment = os.environ | {"CUDA_VISIBLE_DEVICES": ""}
        printed = subprocess.run([program], env=environment, stdout=subprocess.PIPE, text=True, check=True).stdout
    shown = "".join(re.findall(r"(?ms)^```text\n(.*?)^```", page.read_text(encoding="utf-8")))
    missing = [line for line in shown.splitlines() if line not in printed]
    if missing:
        print(f"{page} shows {missing}, but its program prints:\n{printed}")
    return not missing


def main() -> int:
    library, command = Path(sys.argv[1]).resolve(), sys.argv[2:] + FLAGS
    has_cuda = "-DHAVE_CUDA" in command
    outcomes = []
    for page in [Path("README.md"), *sorted(Path("docs").glob("*.md"))]:
        if "\n<!-- one program -->\n" in page.read_text(encoding="utf-8"):
            outcomes.append(runs(page, command, library))
            continue
        for given, code in blocks(page):
            if has_cuda or "<cuda_runtime.h>" not in code:
                outcomes.append(compiles(command, source(given, code), "-S", "-o", os.devnull))
    print(f"{sum(outcomes)} of {len(outcomes)} passed")
    return 0 if outcomes and all(outcomes) else 1


if __name__ == "__main__":
    sys.exit(main())
