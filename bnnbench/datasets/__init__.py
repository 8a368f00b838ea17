"""Public data sets: where they come from, their standard splits, and synthetic ones."""
