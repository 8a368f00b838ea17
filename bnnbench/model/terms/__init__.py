"""What turns features into outputs. A model's terms add up."""
