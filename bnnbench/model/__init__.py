"""The models as arrays: architecture, priors, likelihoods, the batched network and its posterior."""
