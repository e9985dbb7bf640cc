"""Compiles and runs many random programs, and keeps each that fails as FOLDER/seed_N.cpp, beside what it printed.

Usage: sweep.py [--cost] FIRST_SEED COUNT FOLDER COMPILER [FLAG...]

--cost checks how the cost of programs on single elements grows. JOBS compilers run at once, by default one a core.
Several sweeps may share a folder.
"""

import os
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import generate

MOST_PROGRAMS_A_FILE = 20  # they share the library's templates, but each adds to the compiler's memory
TESTS = Path(__file__).resolve().parent.parent
FLAGS = ["-std=c++20", f"-I{TESTS}", f"-I{TESTS.parent / 'include'}", "-DDOCTEST_CONFIG_SUPER_FAST_ASSERTS"]
FLAGS += ["-DLOOPGRAD_VERIFY"]
COUNTING = ["-fsanitize-coverage=trace-pc"]
WRAPPING = ["-Wl,--wrap=memcpy,--wrap=memmove,--wrap=memset"]


def run(*command):
    return subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=False)


class Sweep:
    def __init__(self, folder, scratch, compiler, option):
        """Builds what all the programs share."""
        self.folder, self.scratch, self.option = folder, scratch, option
        plain = [*compiler, *FLAGS]
        if "clang" in run(*compiler, "--version").stdout:
            plain.append("-fpch-instantiate-templates")
        else:
            plain.append("--param=ggc-min-heapsize=2097152")  # g++ is faster when it seldom collects its garbage
        self.compiler = plain + (COUNTING if option else [])
        sources = [TESTS / "main.cpp", *([TESTS / "random" / "cost.cpp"] if option else [])]
        objects = [scratch / f"{source.stem}.o" for source in sources]
        for source, output in zip(sources, objects):
            subprocess.run([*plain, "-O0", "-c", source, "-o", output], check=True)
        self.linked = objects + (WRAPPING if option else [])
        # Both compilers take NAME.gch for NAME.
        self.header = scratch / "precompiled.hpp"
        self.header.write_text(f'#include "{generate.header(option)}"\n')
        subprocess.run([*self.compiler, "-x", "c++-header", self.header, "-o", f"{self.header}.gch"], check=True)

    def failures(self, cases):
        """Maps each seed that does not compile or pass to what was printed."""
        text, program = generate.test_file(cases.values(), self.option), self.scratch / f"batch_{min(cases)}"
        program.with_suffix(".cpp").write_text(text)
        built = run(*self.compiler, "-include", self.header, program.with_suffix(".cpp"), *self.linked, "-o", program)
        if built.returncode == 0:
            outcomes = {seed: run("timeout", "-v", "60", program, f"--test-case=seed {seed}") for seed in cases}
            program.unlink()
            return {seed: outcome.stdout for seed, outcome in outcomes.items() if outcome.returncode != 0}
        lines = text.splitlines()
        named = {int(number) for number in re.findall(r"batch_\d+\.cpp:(\d+)", built.stdout)}
        seeds = (re.findall(r"^namespace seed_(\d+)", "\n".join(lines[:number]), re.MULTILINE) for number in named)
        broken = {int(found[-1]) for found in seeds if found} or set(cases)
        others = {seed: case for seed, case in cases.items() if seed not in broken}
        return dict.fromkeys(broken, built.stdout) | (self.failures(others) if others else {})

    def count_failures(self, seeds):
        cases = {seed: generate.test_case(seed, self.option) for seed in seeds}
        found = self.failures(cases)
        for seed, printed in found.items():
            (self.folder / f"seed_{seed}.cpp").write_text(generate.test_file([cases[seed]], self.option))
            (self.folder / f"seed_{seed}.log").write_text(printed)
        verdict = f"{len(seeds) - len(found)} passed" + "".join(f", {seed} failed" for seed in sorted(found))
        print(f"seeds {seeds[0]} to {seeds[-1]}: {verdict}", flush=True)
        return len(found)


def main(seeds, folder, compiler, option):
    folder.mkdir(parents=True, exist_ok=True)
    jobs = int(os.environ.get("JOBS", os.cpu_count()))
    size = min(MOST_PROGRAMS_A_FILE, -(-len(seeds) // jobs))
    with tempfile.TemporaryDirectory(dir=folder) as scratch, ProcessPoolExecutor(jobs) as pool:
        sweep = Sweep(folder, Path(scratch).resolve(), compiler, option)
        return sum(pool.map(sweep.count_failures, (seeds[k : k + size] for k in range(0, len(seeds), size))))


if __name__ == "__main__":
    option = sys.argv.pop(1) if sys.argv[1:2] == ["--cost"] else None
    if len(sys.argv) < 5:
        sys.exit(__doc__)
    first, count = int(sys.argv[1]), int(sys.argv[2])
    sys.exit(1 if main(range(first, first + count), Path(sys.argv[3]), sys.argv[4:], option) else 0)
