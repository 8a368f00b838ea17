"""A model, made of parts: terms whose outputs add, a prior on their weights, and a family for the target."""
