#!/usr/bin/env python3
"""Checks that a mistake is refused with one short, helpful error.

  check.py list COMPILER_ID                 the mistakes in this folder that apply to gcc or clang
  check.py precompile OUTPUT COMPILER...    precompiles loopgrad.hpp
  check.py run FILE COMPILER...             checks one

A file's first line is `// expect: TEXT`. The next may be `// only: gcc` or `// only: clang`, or
`// found: late` for a mistake that shows only when code is generated, or `// flags: FLAG...` for one in the build.
For a mistake in the library itself, `// names: TEXT` must be printed too; both texts may be anywhere, at any length.
"""

import os
import subprocess
import sys
from pathlib import Path

OUTPUT_LIMIT_BYTES = 6000
ROOT = Path(__file__).resolve().parents[2]


def directive(source, name):
    prefix = f"// {name}:"
    lines = source.read_text(encoding="utf-8").splitlines()
    return next((line.removeprefix(prefix).strip() for line in lines if line.startswith(prefix)), None)


def list_mistakes(compiler_id):
    for source in sorted(Path(__file__).parent.glob("*.cpp")):
        if directive(source, "only") in (None, compiler_id):
            print(source.stem)


def precompile(output, compiler):
    command = [*compiler, "-x", "c++-header", "tests/diagnostics/precompiled.hpp", "-o", output.resolve()]
    sys.exit(subprocess.run(command, cwd=ROOT, check=False).returncode)


def check(source, compiler):
    expected = directive(source, "expect")
    if not expected:
        sys.exit(f"{source} must start with `// expect: TEXT`")
    stage = ["-S", "-o", "-"] if directive(source, "found") == "late" else ["-fsyntax-only"]
    if flags := directive(source, "flags"):
        # The precompiled header, which is named last, does not suit other flags.
        compiler = [*compiler[:-2], *flags.split()]
    result = subprocess.run(
        [*compiler, *stage, str(source)], capture_output=True, env={**os.environ, "LC_ALL": "C"}, check=False
    )
    # clang makes the paths of a precompiled header absolute, and the size must not depend on where the checkout is.
    printed = result.stderr.replace(bytes(ROOT) + b"/", b"")
    output = printed.decode(errors="replace")
    print(output)
    if result.returncode == 0:
        sys.exit(f"{source} compiled")
    first_error = next((line.partition("error:")[2] for line in output.splitlines() if "error:" in line), "")
    name = directive(source, "names") or ""
    for text in ("loopgrad:", expected, name):
        if text not in (output if name else first_error):
            sys.exit(f"the first error does not say: {text}")
    if not name and len(printed) >= OUTPUT_LIMIT_BYTES:
        sys.exit(f"the compiler printed {len(printed)} bytes; the limit is {OUTPUT_LIMIT_BYTES}")


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["list", compiler_id]:
            list_mistakes(compiler_id)
        case ["precompile", output, *compiler]:
            precompile(Path(output), compiler)
        case ["run", source, *compiler]:
            check(Path(source), compiler)
        case _:
            sys.exit(__doc__)
