// Include this file in a parameters block.
vector[n_all_weights] weights;
array[n_all_scales - n_held_scales] real<multiplier=log_unit> log_scales;
array[n_noise - n_held_noise] real<multiplier=log_unit> log_noises;   // each program says what they are
