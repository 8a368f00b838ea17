"""Tables as people keep them: reading and writing files, and turning columns into numbers."""
