"""Nobody pays for the import of a library that they do not use."""

import subprocess
import sys

import pytest

HEAVY = ("sklearn", "scipy", "pandas", "polars", "pyarrow")


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("pass", []),
        ("gda.Moments().update([[1], [2]], ['a', 'b'], [1, 2])", []),
        (
            "import polars as pl; n = 9000; X = pl.DataFrame({'a': [1, None] * n, 'b': True}); "
            "gda.Moments(missing='marginalize').update(X, pl.Series(['a', 'b'] * n), X['b'])",
            ["polars"],
        ),
    ],
)
def test_what_is_imported(code, expected):
    script = f"import sys, gda; {code}; print([name for name in {HEAVY} if name in sys.modules])"
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert result.stdout.strip() == str(expected), result.stderr
