"""Compiles and runs many random programs, and keeps each that fails as FOLDER/seed_N.cpp.

Usage: sweep.py FIRST_SEED COUNT FOLDER COMPILER [FLAG...]
"""

import re
import subprocess
import sys
from pathlib import Path

import generate

PROGRAMS_A_FILE = 18
TESTS = Path(__file__).resolve().parent.parent


def run(*command):
    return subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=False)


def failures(cases, folder, compiler):
    """Maps each seed that does not compile or pass to what was printed."""
    text, program = generate.test_file(cases.values()), folder / "batch"
    (folder / "batch.cpp").write_text(text)
    built = run(*compiler, folder / "batch.cpp", folder / "main.o", "-o", program)
    if built.returncode == 0:
        outcomes = {seed: run("timeout", "60", program, f"--test-case=seed {seed}") for seed in cases}
        return {seed: outcome.stdout for seed, outcome in outcomes.items() if outcome.returncode != 0}
    lines = text.splitlines()
    named = {int(number) for number in re.findall(r"batch\.cpp:(\d+)", built.stdout)}
    seeds = (re.findall(r"^namespace seed_(\d+)", "\n".join(lines[:number]), re.MULTILINE) for number in named)
    broken = {int(found[-1]) for found in seeds if found} or set(cases)
    others = {seed: case for seed, case in cases.items() if seed not in broken}
    return dict.fromkeys(broken, built.stdout) | (failures(others, folder, compiler) if others else {})


def main(first, count, folder, compiler):
    folder.mkdir(parents=True, exist_ok=True)
    compiler += ["-std=c++20", f"-I{TESTS}", f"-I{TESTS.parent / 'include'}", "-DDOCTEST_CONFIG_SUPER_FAST_ASSERTS"]
    if not (folder / "main.o").exists():
        subprocess.run([*compiler, "-c", TESTS / "main.cpp", "-o", folder / "main.o"], check=True)
    failed = 0
    for start in range(first, first + count, PROGRAMS_A_FILE):
        seeds = range(start, min(start + PROGRAMS_A_FILE, first + count))
        cases = {seed: generate.test_case(seed) for seed in seeds}
        found = failures(cases, folder, compiler)
        for seed, printed in found.items():
            (folder / f"seed_{seed}.cpp").write_text(generate.test_file([cases[seed]]))
            (folder / f"seed_{seed}.log").write_text(printed)
        failed += len(found)
        print(f"seeds {seeds[0]} to {seeds[-1]}: {len(seeds) - len(found)} passed", *sorted(found), flush=True)
    return failed


if __name__ == "__main__":
    if len(sys.argv) < 5:
        sys.exit(__doc__)
    sys.exit(1 if main(int(sys.argv[1]), int(sys.argv[2]), Path(sys.argv[3]), sys.argv[4:]) else 0)
