"""A reader for each family of models, and the registry that lists them."""
