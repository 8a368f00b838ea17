"""From a table's columns to a model's features, learned from the training rows alone."""
