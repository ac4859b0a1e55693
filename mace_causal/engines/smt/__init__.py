"""The encoders' formulas on Z3, in exact arithmetic: the reference for the other engines."""
