"""Speed and accuracy measurements. Run each from the checkout as `python -m benchmarks.NAME`."""

import os

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
