import subprocess
import sys

SCRIPT = """
import csv, importlib, pkgutil, warnings
import numpy  # It adds warning filters of its own.

before = csv.field_size_limit(), list(warnings.filters)
import zslkeras.data
for module in pkgutil.walk_packages(zslkeras.data.__path__, "zslkeras.data."):
    importlib.import_module(module.name)
assert next(zslkeras.data.reading.csv_reader(["x" * 200_000])) == ["x" * 200_000]
assert csv.field_size_limit() == before[0]
assert warnings.filters == before[1], [added for added in warnings.filters if added not in before[1]]
"""


def test_importing_and_reading_change_nothing_global():
    run = subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
