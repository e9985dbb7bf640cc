"""The Python end of harness/python_peer.hpp. Import it first: libraries read their thread counts when they load."""

import math
import os
import sys
import time

os.environ.update(OMP_NUM_THREADS="1", MKL_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", JAX_PLATFORMS="cpu")
os.environ["XLA_FLAGS"] = "--xla_cpu_multi_thread_eigen=false " + os.environ.get("XLA_FLAGS", "")

import numpy as np

_requests = sys.stdin.buffer
# Whatever a library prints must not get into the replies.
_replies = os.fdopen(os.dup(1), "wb")
os.dup2(2, 1)


def _receive_argument():
    dtype, *extents = _requests.readline().decode().split()
    shape = [int(extent) for extent in extents]
    elements = np.empty(math.prod(shape), dtype)
    _requests.readinto(elements)
    return elements.reshape(shape)


def _send(numbers):
    _replies.write(np.asarray(numbers, np.float64).tobytes())
    _replies.flush()


def _peak_bytes():
    with open("/proc/self/status") as status:
        return next(1024 * int(line.split()[1]) for line in status if line.startswith("VmHWM:"))


def _reset_peak():
    with open("/proc/self/clear_refs", "w") as control:
        control.write("5")


def serve(prepare):
    """`prepare(*arguments)` compiles, and returns two functions.

    `run()` is timed, and must wait for its result. `to_answer(result)` is not, and lists the arrays to compare.
    """
    arguments = [_receive_argument() for _ in range(int(_requests.readline()))]
    run, to_answer = prepare(*arguments)

    _reset_peak()
    start = _peak_bytes()
    run()
    result = run()
    _send(_peak_bytes() - start)

    answer = [np.asarray(part) for part in to_answer(result)]
    _send(len(answer))
    for part in answer:
        _send(part.size)
        _send(part)

    for _ in _requests:
        start = time.process_time()
        run()
        _send(time.process_time() - start)


def sum_repeated_rows(ids, rows):
    """The distinct ids, ascending, and the sum of the rows of each."""
    distinct, slots = np.unique(ids, return_inverse=True)
    sums = np.zeros((len(distinct), rows.shape[1]))
    np.add.at(sums, slots, rows)
    return distinct, sums
