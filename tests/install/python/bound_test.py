"""Calls the functions of bound.cpp. The cases for PyTorch and JAX run where those are installed."""

import importlib.util
import sys
import threading
import tracemalloc
import unittest
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from numpy.testing import assert_array_equal

import bound

TABLE = np.arange(8.0).reshape(4, 2)
LAYER = {"weight": TABLE, "bias": 0.5}
BATCH = ([1, 2], 3)


def peak_bytes(function, *arguments):
    """The most memory that Python and NumPy take during a call."""
    tracemalloc.start()
    function(*arguments)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


class Arguments(unittest.TestCase):
    def check_lookup(self, table):
        indices, rows = bound.lookup(table, [3, 1, 3])
        assert_array_equal(indices, [1, 3])
        assert_array_equal(rows, [2 * np.asarray(table)[1], 4 * np.asarray(table)[3]])

    def test_every_layout(self):
        unaligned = np.frombuffer(b"\0" + TABLE.tobytes(), offset=1).reshape(4, 2)
        stretched = np.broadcast_to(TABLE[1], (4, 2))
        for table in TABLE, TABLE[::-1], np.asfortranarray(TABLE), TABLE.astype(">f8"), unaligned, stretched:
            self.check_lookup(table)
        self.check_lookup(TABLE.astype(int).tolist())

    def test_only_a_strided_array_is_copied(self):
        table = np.ones((100_000, 2))
        table.flags.writeable = False
        self.assertLess(peak_bytes(bound.lookup, table, [1]), table.nbytes / 10)
        self.assertGreaterEqual(peak_bytes(bound.lookup, table[::-1], [1]), table.nbytes)

    def test_no_elements(self):
        self.assertEqual(bound.squares(np.empty(0))[0], 0)
        self.assertEqual(bound.lookup(TABLE, [])[1].shape, (0, 2))

    def test_every_element_type(self):
        for numbers in (0.25, 2, True), (np.float64(0.25), np.int64(2), np.True_), map(np.array, (0.25, 2, True)):
            x, n, flag, flags, ids = bound.every_type(*numbers, np.array([True, False]), np.array([4], np.int32))
            self.assertEqual([(type(v), v) for v in (x, n, flag)], [(float, 0.5), (int, 3), (bool, False)])
            assert_array_equal(flags, np.array([False, True]), strict=True)
            assert_array_equal(ids, np.array([4], np.int32), strict=True)

    def test_groups(self):
        for layer in LAYER, dict(reversed(LAYER.items())), (TABLE, 0.5):
            gradient = bound.affine(batch=BATCH, layer=layer)
            self.assertEqual(list(gradient), ["weight", "bias"])
            assert_array_equal(gradient["weight"], [[3, 6]] * 4)
            self.assertEqual(gradient["bias"], 12)

    def test_a_plain_struct_that_holds_an_array(self):
        gradient = bound.momentum({"mass": 2, "velocities": [np.array([3.0, 4.0]), [1]]})
        self.assertEqual(gradient["mass"], 6)
        self.assertEqual([part.tolist() for part in gradient["velocities"]], [[2, 2], [-2]])
        with self.assertRaisesRegex(TypeError, "argument body.velocities.1 must hold"):
            bound.momentum((2, ([1], "fast")))

    def test_an_array_stands_for_slices(self):
        self.assertEqual(bound.squares_of_slices([3, 0, 4]), 25)

    def test_a_tree_keeps_its_literals(self):
        self.assertEqual(bound.tree(3), 15)

    def test_arguments_are_let_go(self):
        table = TABLE.copy()
        before = sys.getrefcount(table)
        bound.lookup(table, [1])
        self.assertRaises(TypeError, bound.lookup, table, "ids")
        self.assertRaises(IndexError, bound.lookup, table, [9])
        self.assertEqual(sys.getrefcount(table), before)

    @unittest.skipUnless(importlib.util.find_spec("torch"), "needs PyTorch")
    def test_pytorch(self):
        import torch

        self.check_lookup(torch.tensor(TABLE))
        self.check_lookup(torch.tensor(TABLE.T.copy()).T)
        self.assertLess(peak_bytes(bound.lookup, torch.ones(100_000, 2, dtype=torch.float64), [1]), 100_000)
        with self.assertRaisesRegex(TypeError, "argument table .*detach"):
            bound.lookup(torch.tensor(TABLE, requires_grad=True), [1])

    @unittest.skipUnless(importlib.util.find_spec("jax"), "needs JAX")
    def test_jax(self):
        import jax

        jax.config.update("jax_enable_x64", True)
        self.check_lookup(jax.numpy.array(TABLE))
        self.assertLess(peak_bytes(bound.lookup, jax.numpy.ones((100_000, 2)), [1]), 100_000)


class Results(unittest.TestCase):
    def test_a_result_owns_its_memory(self):
        value, first = bound.squares(np.array([1.0, 2.0]))
        for _ in range(3):
            bound.squares(np.array([5.0, 6.0]))
        self.assertEqual(value, 5)
        assert_array_equal(first, [2, 4])
        self.assertTrue(first.flags.owndata and first.flags.writeable)

    def test_a_sparse_matrix(self):
        jacobian = bound.neighbours([1, 2, 3])
        bound.neighbours(np.zeros(9))
        self.assertEqual((jacobian.format, jacobian.nnz), ("csr", 4))
        assert_array_equal(jacobian.toarray(), [[2, 1, 0], [0, 3, 2]])


class Errors(unittest.TestCase):
    def test_a_wrong_argument_is_named(self):
        cases = [
            (TypeError, "squares: argument 0 must hold float64, not float32", bound.squares, np.ones(2, np.float32)),
            (TypeError, "argument 0 must hold float64", bound.squares, None),
            (TypeError, "argument 0 must hold float64", bound.squares, [1j]),
            (TypeError, "argument 0 cannot be read", bound.squares, [[1], [2, 3]]),
            (ValueError, r"argument 0 must have the shape \(any,\), not \(\)", bound.squares, 1.0),
            (ValueError, r"argument table must have the shape \(any, 2\), not \(2, 4\)", bound.lookup, TABLE.T, [0]),
            (TypeError, "argument ids must hold int64, not float64", bound.lookup, TABLE, [0.5]),
            (ValueError, "argument 0 must be a number", bound.iterated, np.ones(1), 1),
            (TypeError, "argument 1 must hold int64", bound.iterated, 1.0, 2.5),
            (TypeError, "argument 1 must hold int64", bound.iterated, 1.0, "2"),
            (ValueError, "argument 1 does not fit in int32", bound.every_type, 1, 2**40, True, [], []),
            (TypeError, "argument layer.bias is missing", bound.affine, {"weight": TABLE}, BATCH),
            (TypeError, "argument layer must have 2 members, not 3", bound.affine, {**LAYER, "more": 1}, BATCH),
            (TypeError, "argument layer must be a dict or a tuple, not ndarray", bound.affine, TABLE, BATCH),
            (TypeError, "argument batch must have 2 members, not 1", bound.affine, LAYER, BATCH[:1]),
            (ValueError, "argument batch.0 must have the shape", bound.affine, LAYER, ([1, 2, 3], 3)),
        ]
        for error, text, function, *arguments in cases:
            with self.subTest(text), self.assertRaisesRegex(error, text):
                function(*arguments)

    def test_an_error_in_the_function_names_its_line(self):
        with self.assertRaisesRegex(IndexError, r"index 4 is outside .*bound\.cpp:"):
            bound.lookup(TABLE, [4])
        with self.assertRaisesRegex(ValueError, r"bound\.cpp:"):
            bound.every_type(1, 0, True, [], [])
        assert_array_equal(bound.lookup(TABLE, [0])[1], [[0, 2]])


class Threads(unittest.TestCase):
    def test_calls_at_once_keep_apart(self):
        def is_right(k):
            x = np.full(5_000 + k, float(k))
            value, gradient = bound.squares(x)
            return value == x.size * k * k and np.array_equal(gradient, 2 * x)

        with ThreadPoolExecutor(4) as pool:
            self.assertTrue(all(pool.map(is_right, range(400))))

    def test_python_runs_during_a_call(self):
        # No thread is now made to give up the GIL, so this one gets it back only if the call lets go of it.
        self.addCleanup(sys.setswitchinterval, sys.getswitchinterval())
        sys.setswitchinterval(1000)
        seen = threading.Event()
        was_seen = []

        def call_until_seen():
            for _ in range(1000):
                if seen.is_set():
                    break
                bound.iterated(1.0, 100_000)
            was_seen.append(seen.is_set())

        thread = threading.Thread(target=call_until_seen)
        thread.start()
        seen.set()
        thread.join()
        self.assertEqual(was_seen, [True])


if __name__ == "__main__":
    unittest.main()
