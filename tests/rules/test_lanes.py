"""What `lanes.py` and `cache.py` rely on in Numba."""

import os
import subprocess
import sys

import numba
import numpy as np

from streamlearn.compiled.lanes import add_up, aligned_zeros, highest, lowest, where, wide


def test_lanes_compute_what_numpy_does():
    @numba.njit
    def survey(values, out):
        total, low, high = 0.0, np.inf, -np.inf
        for i in range(len(wide(values))):
            value = wide(values)[i]
            wide(out)[i] = where((value > 0) & (value <= 1), 1 / value, abs(value) * 2 - 1)
            total += value
            low, high = min(low, value), max(high, value)
        return add_up(total), lowest(low), highest(high)

    values, out = np.arange(-10, 14) / 8, aligned_zeros(24)
    assert survey(values, out) == (values.sum(), values.min(), values.max())
    assert out.tolist() == [1 / value if 0 < value <= 1 else abs(value) * 2 - 1 for value in values]
    assert out.ctypes.data % 32 == 0


def test_other_peoples_numba_code_is_not_disturbed():
    assert numba.njit(lambda a: (max(a, 2, 3, 9), min((a, 5)), abs(-a), a + 1.5, a & 2))(7) == (
        9,
        5,
        7,
        8.5,
        2,
    )


def test_a_rule_is_compiled_once_and_then_loaded_without_the_compiler(tmp_path):
    code = "import streamlearn, sys; streamlearn.Learner(rule='mean').predict(1, [0.5]); print(*sys.modules)"
    env = {**os.environ, "NUMBA_CACHE_DIR": str(tmp_path)}
    cold, warm = (
        subprocess.run([sys.executable, "-c", code], env=env, capture_output=True, text=True, check=True)
        for _ in range(2)
    )
    assert cold.stderr == "compiling the rule mean for number streams; this happens once\n"
    assert warm.stderr == ""
    assert "numba.np.arraymath" in cold.stdout.split()
    assert "numba.np.arraymath" not in warm.stdout.split()
