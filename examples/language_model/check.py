"""Tests the demo: check.py PROGRAM [MPIRUN]. With MPIRUN, it tests training on several ranks instead."""

import math
import pathlib
import random
import re
import subprocess
import sys
import tempfile

program = pathlib.Path(sys.argv[1]).resolve()


def run(*arguments, launcher=()):
    command = [*launcher, program, "--rows", "4096", "--sample", "60", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, errors="replace")


def train(*arguments, launcher=()):
    """The held-out loss and the sample."""
    result = run(*arguments, launcher=launcher)
    assert result.returncode == 0, result.stderr
    (loss,) = re.findall(r"held out: (\S+) nats", result.stdout)
    return float(loss), result.stdout.split("A sample:")[1]


def refuses(message, *arguments, launcher=()):
    result = run(*arguments, launcher=launcher)
    assert result.returncode == 1 and message in result.stderr, (arguments, result.returncode, result.stderr)


def check_alone(folder, text):
    untrained, _ = train(text, "--steps", 0)
    assert abs(untrained - math.log(256)) < 1e-3, untrained

    # Each six bytes hold one choice among four words, so no model can do better than this.
    entropy = math.log(4) / 6
    loss, sample = train(text, "--steps", 60, "--save", folder / "whole")
    assert entropy - 0.01 < loss < entropy + 0.1, loss
    assert sum(word in words for word in sample.split()) >= 7, sample

    train(text, "--steps", 25, "--save", folder / "resumed")
    assert train(text, "--steps", 60, "--resume", folder / "resumed", "--save", folder / "resumed") == (loss, sample)
    assert (folder / "whole").read_bytes() == (folder / "resumed").read_bytes()

    assert train("--steps", 3)[0] < untrained

    other = folder / "other"
    refuses("No such file", other)
    refuses("is a folder", folder)
    other.write_bytes(b"")
    refuses("is empty", other)
    other.write_bytes(b"\xff" * 1137)
    refuses("too short: it has 1137 bytes, and training needs 1138", other)
    other.write_bytes(b"\xff" * 1138)
    assert train(other)[0] < untrained
    refuses("load_safetensors", text, "--resume", other)
    refuses("there is no folder", text, "--save", folder / "absent" / "model")
    refuses("the text to train on", text, "--save", text)
    refuses("whole number", text, "--steps", "-1")
    refuses("needs a value", text, "--steps")


def check_ranks(folder, text, mpirun):
    alone, _ = train(text, "--steps", 10)
    for ranks in "23":
        together, _ = train(text, "--steps", 10, launcher=[mpirun, "-n", ranks])
        assert abs(together - alone) < 1e-3, (ranks, together, alone)
    refuses("No such file", text, "--resume", folder / "absent", launcher=[mpirun, "-n", "2"])


words = ["apple", "berry", "melon", "grape"]
with tempfile.TemporaryDirectory() as name:
    path = pathlib.Path(name) / "words.txt"
    path.write_text(" ".join(random.Random(1).choices(words, k=4000)))
    if len(sys.argv) > 2:
        check_ranks(path.parent, path, sys.argv[2])
    else:
        check_alone(path.parent, path)
