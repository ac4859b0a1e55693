"""`python -m mace_causal` is the `mace-causal` command."""

from mace_causal.cli import main

if __name__ == "__main__":
    main()
