// Include this file in a parameters block.
vector[n_weights] weights;   // laid out as nn_functions.stan describes
array[n_scales - n_held_scales] real<multiplier=log_unit> log_scales;
