"""Benchmarks and comparisons. Run each from the checkout, as `python -m experiments.NAME`."""
