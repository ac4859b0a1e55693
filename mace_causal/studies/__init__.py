"""Experiments over many people and settings, and the reproduction of the papers' figures."""
