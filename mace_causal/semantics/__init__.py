"""What a plan means, told twice. Nothing here knows of a solver.

Both accounts start from a `request`. The engines lower the first: `abduction`, `action_space`, `cost` and
`statement`, gathered in a `query`. The second judges their plans: `counterfactual` and `replay`.
"""
