"""What `mace-causal demo` runs. Each module has a `run` that prints what it computes."""
