// Include this file in a transformed data block, after defining n_noise: how many parameters the family has.
#include nn_transformed_data.stan

// `weights` holds the network's, then a J x outputs matrix, then a levels x outputs matrix, each row by row.
int n_linear_end = n_weights + J * n_outputs;
int n_all_weights = n_linear_end + sum(n_levels) * n_outputs;

// Under the hierarchical prior the log scales are the layers', the network's groups', the linear term's,
// its groups' and the factors'.
int G = max(x_group);
int G_linear = J ? max(linear_group) : 0;
int linear_scale = H + 1 + G + 1;
int n_all_scales = prior == 3 ? H + 1 + G + (J > 0) + G_linear + F : n_scales;
array[sum(n_levels)] int factor_of = terms_factors(n_levels);
