"""Prints the files that clang-tidy is to read so that it sees every test and GradBench, and writes those that join
several.

Usage: join_tests.py FOLDER

Most of the linter's time on a test goes to the library's headers. Tests of one folder therefore share a file, each in a
namespace of its own, unless they declare something that must be global.
"""

import re
import sys
from itertools import groupby
from pathlib import Path

MOST_IN_A_FILE = 9
GLOBAL = re.compile(
    r"^(#define|#undef|template <>|namespace (loopgrad|graphs)|BOOST_HANA_ADAPT|int main|.*operator new|#include .*\.cpp)",
    re.M,
)
INCLUDE = re.compile(r'^#include (<.*>|".*")', re.M)


def includes_of(test):
    for name in INCLUDE.findall(test.read_text()):
        beside = test.parent / name.strip('"')
        yield f'"{beside.resolve()}"' if beside.exists() else name


def joined(tests):
    """The includes come first, so that none lands in a namespace."""
    includes = dict.fromkeys(name for test in tests for name in includes_of(test))
    lines = [f"#include {name}" for name in includes]
    lines += [f'namespace in_{test.stem} {{\n#include "{test.resolve()}"\n}}' for test in tests]
    return "\n".join(lines) + "\n"


def main(output):
    sources = sorted(path for path in Path("tests").rglob("*.cpp") if path.parent.name != "diagnostics")
    plain = [path for path in sources if path.stem.endswith("_test") and not GLOBAL.search(path.read_text())]
    for folder, members in groupby(plain, key=lambda path: path.parent):
        tests = list(members)
        count = -(-len(tests) // MOST_IN_A_FILE)
        for k in range(count):
            file = output / f"{folder.name}_{k}_tests.cpp"
            file.write_text(joined(tests[k::count]))
            print(file)
    print(*(path for path in sources if path not in plain), sep="\n")
    # These are the parts of one program, and their names differ.
    parts = sorted(Path("benchmarks/gradbench").glob("*.cpp"))
    (output / "gradbench.cpp").write_text("".join(f'#include "{part.resolve()}"\n' for part in parts))
    print(output / "gradbench.cpp")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
