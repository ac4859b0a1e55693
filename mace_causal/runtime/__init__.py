"""Deadlines, and work spread over processes or a cluster."""
