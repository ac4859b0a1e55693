"""Queries with a confidence: by a closed form where there is one, and else over drawn scenarios."""
