"""The true outcome: whether a plan improves it, and whether the data and the graph vouch for that."""
