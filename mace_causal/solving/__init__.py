"""From a problem's arguments to a compiled problem, and from rows to results."""
