"""Compiles each program in turns, and prints its best time against a file that only includes Eigen/Core.

usage: measure.py COMPILER [FLAG...]
"""

import os
import shlex
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent.parent
ROUNDS = 3
OPTIMISED = ["-O2", "-g"]


@dataclass
class Program:
    name: str
    source: Path
    flags: list
    seconds: float = float("inf")
    peak_bytes: int = 0
    object_bytes: int = 0

    def compile(self, compiler, output):
        command = [*compiler, "-std=c++20", f"-I{ROOT / 'include'}", *self.flags, "-c", self.source, "-o", output]
        # wait4 counts the processes that the compiler's driver starts too.
        _, status, usage = os.wait4(os.posix_spawnp(command[0], command, os.environ), 0)
        if status != 0:
            sys.exit(f"compile_cost: '{self.name}' does not compile")
        self.seconds = min(self.seconds, usage.ru_utime + usage.ru_stime)
        self.peak_bytes = max(self.peak_bytes, 1024 * usage.ru_maxrss)
        self.object_bytes = output.stat().st_size


def main(compiler):
    eigen_flags = shlex.split(subprocess.check_output(["pkg-config", "--cflags", "eigen3"], text=True))
    eigen = Program("including Eigen/Core", HERE / "eigen_core.cpp", OPTIMISED + eigen_flags)
    short = Program("250 unrolled steps", HERE / "unrolled.cpp", OPTIMISED + ["-DSTEPS=250"])
    long = Program("1,000 unrolled steps", HERE / "unrolled.cpp", OPTIMISED + ["-DSTEPS=1000"])
    programs = [
        eigen,
        Program("including loopgrad.hpp", HERE / "include_only.cpp", OPTIMISED),
        Program("examples/first.cpp", ROOT / "examples" / "first.cpp", OPTIMISED),
        short,
        long,
        Program("the gradient of x * x, at -O0", HERE / "square.cpp", ["-O0"]),
    ]
    with tempfile.TemporaryDirectory() as scratch:
        for _ in range(ROUNDS):
            for program in programs:
                program.compile(compiler, Path(scratch) / "program.o")

    print(f"\ncompile_cost: {' '.join(compiler + OPTIMISED)}")
    print(f"  {'':32} {'s':>8} {'/ Eigen':>10} {'peak MB':>10} {'object KB':>10}")
    for program in programs:
        print(
            f"  {program.name:32} {program.seconds:8.2f} {program.seconds / eigen.seconds:8.2f} x"
            f" {program.peak_bytes / 1e6:10.0f} {program.object_bytes / 1e3:10.0f}"
        )
    print(f"  {'1,000 steps / 250 steps':32} {long.seconds / short.seconds:17.2f} x")


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    main(sys.argv[1:])
