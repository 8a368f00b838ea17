// Include this file where the network is needed: it defines the arguments of nn_predict.
vector[n_weights] unordered = n_units ? weights .* weight_unit : weights;
vector[n_weights] w = nn_order_biases(unordered, sizes, ordered_biases);
array[n_scales] real log_scale = n_held_scales ? held_log_scales : log_scales;
