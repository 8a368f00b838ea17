// Include this file in a parameters block.
vector[n_weights] weights;   // laid out as nn_functions.stan describes
array[learn_scales * n_scales] real<multiplier=log_unit> log_scales;
