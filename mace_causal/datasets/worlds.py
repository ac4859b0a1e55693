"""Every world that `datasets.world` draws from, by name."""

from mace_causal.datasets import karimi_2020, koenig_2023

WORLDS = {**karimi_2020.WORLDS, **koenig_2023.WORLDS}
