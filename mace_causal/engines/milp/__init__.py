"""The encoders' formulas as a mixed-integer program on HiGHS. See docs/milp.md."""
