"""The language of equations, rules, goals and text models."""
