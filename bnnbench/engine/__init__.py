"""A model's log density and gradient, as samplers see it: compiled by Numba, or by autograd on PyTorch."""
