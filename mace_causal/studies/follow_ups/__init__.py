"""The experiments of two later papers, run on their own worlds and set beside their figures."""
