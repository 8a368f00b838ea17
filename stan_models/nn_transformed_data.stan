// Include this file in a transformed data block, after nn_data.stan in the data block.
array[H + 2] int sizes = append_array({K}, append_array(widths, {n_outputs}));
int n_weights = nn_count_weights(sizes, H + 1);
int n_scales = nn_count_scales(sizes, prior);
real total_weight = sum(row_weight);
real log_unit = n_units ? inv_sqrt(2 * total_weight) : 1;  // the rough posterior sd of a log scale
int weighted = min(row_weight) != 1 || max(row_weight) != 1;

// The column of ones folds the first biases into a matrix product.
matrix[N, K + 1] x1 = append_col(x, rep_vector(1, N));
matrix[N_test, K + 1] x1_test = append_col(x_test, rep_vector(1, N_test));
