"""The cheapest plan that works in k of n drawn scenarios, by branch and bound over the actions alone.

docs/scenario-search.md explains the method.
"""
