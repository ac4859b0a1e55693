"""Graphs and results, drawn. matplotlib is imported only by the modules that draw."""
