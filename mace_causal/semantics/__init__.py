"""What a plan means, and whether it works. Nothing here knows of a solver."""
