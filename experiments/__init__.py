"""Benchmarks and comparisons. Run each from the checkout, as `python -m experiments.NAME`."""

import os

# They time the compiled search, here and in child processes, so a short warm-up must compile it.
os.environ["_MACE_CAUSAL_ALWAYS_COMPILE"] = "1"
