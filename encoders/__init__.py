"""The predictor, the SCM, the feasibility rules and the cost, each as named groups of pysmt formulas."""
