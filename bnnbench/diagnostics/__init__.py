"""How far to trust a fit: convergence, leave-one-out and scores. The way into ArviZ, which is imported late."""
