#!/usr/bin/env python3
"""Finds the programs in the documentation: its ```cpp blocks. A ```c++ block is a fragment and is left alone.

  extract.py list ROOT                 one line a program: name, page, number, and whether it can be precompiled
  extract.py write PAGE NUMBER OUTPUT  writes one program
"""

import re
import sys
import textwrap
from pathlib import Path

BLOCK = re.compile(r"^[ \t]*```cpp[ \t]*\n(.*?)^[ \t]*```", re.MULTILINE | re.DOTALL)


def programs(page):
    return [textwrap.dedent(code) for code in BLOCK.findall(page.read_text(encoding="utf-8"))]


def list_programs(root):
    for page in sorted([*root.glob("README.md"), *root.glob("docs/*.md")]):
        for number, code in enumerate(programs(page), start=1):
            # A precompiled header would hide a missing include, and would come before any macro.
            precompiled = "#include <loopgrad/loopgrad.hpp>" in code and "#define" not in code
            name = f"docs_{page.stem.lower()}_{number}"
            print(name, page.relative_to(root), number, "precompiled" if precompiled else "plain")


def write_program(page, number, output):
    code = programs(page)[number - 1]
    # An unchanged file keeps its time, so editing the prose recompiles nothing.
    if not output.exists() or output.read_text(encoding="utf-8") != code:
        output.write_text(code, encoding="utf-8")


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["list", root]:
            list_programs(Path(root))
        case ["write", page, number, output]:
            write_program(Path(page), int(number), Path(output))
        case _:
            sys.exit(__doc__)
