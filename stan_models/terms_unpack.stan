// Include this file where the terms are needed. It defines their weights, and log_prior for them.
array[n_all_scales] real all_log_scales = n_held_scales ? held_log_scales : log_scales;
array[n_noise] real log_noise = n_held_noise ? held_log_noise : log_noises;
vector[n_all_weights] unordered = n_units ? weights .* weight_unit : weights;
real log_prior = 0;
if (n_guides) {
  // A weight that the data pin down would trace a narrow curve against its scale. So `weights` is measured
  // from the mean, and in the sd, that the guide and the scale would give it. The model stays the same.
  vector[n_all_scales + 1] padded = to_vector(append_array(all_log_scales, {0.0}));
  vector[n_guides] scale = exp(padded[guide_scale[1]] + padded[guide_scale[2]]);
  vector[n_guides] precision = 1 + guide_precision .* square(scale);
  unordered = (guide_precision .* guide_estimate) .* scale ./ precision + unordered ./ sqrt(precision);
  log_prior += -0.5 * sum(log(precision));
}
vector[n_all_weights] w = nn_order_biases(unordered, sizes, ordered_biases);
log_prior += nn_order_adjustment(unordered, sizes, ordered_biases);

// nn_predict takes a log scale for each layer, and then one for each feature.
array[n_scales] real log_scale;
vector[J] linear_scales;
vector[sum(n_levels)] level_scales;
if (prior == 3) {
  vector[n_all_scales] s = to_vector(all_log_scales);
  log_prior += -0.5 * dot_self(w) + terms_scale_prior(s[1 : H + 1], s[H + 2 : H + 1 + G], sparse_scale);
  log_scale[1 : H + 1] = all_log_scales[1 : H + 1];
  log_scale[H + 2 : ] = to_array_1d(terms_log_scales(s[1], s[H + 2 : H + 1 + G], sparse_scale)[x_group]
                                    - s[1] + 0.5 * log(K));
  if (J) {
    vector[G_linear] by_group = s[linear_scale + 1 : linear_scale + G_linear];
    log_prior += terms_scale_prior(s[linear_scale : linear_scale], by_group, sparse_scale);
    linear_scales = exp(terms_log_scales(s[linear_scale], by_group, sparse_scale))[linear_group];
  }
  if (F) {
    log_prior += -0.5 * dot_self(tail(s, F));
    level_scales = (level_spread .* exp(tail(s, F)))[factor_of];
  }
} else {
  log_scale = all_log_scales;
  log_prior += nn_log_prior(w, log_scale, sizes, prior);
}
matrix[J, n_outputs] linear
  = diag_pre_multiply(linear_scales, to_matrix(w[n_weights + 1 : n_linear_end], J, n_outputs, 0));
matrix[sum(n_levels), n_outputs] effects
  = diag_pre_multiply(level_scales, to_matrix(w[n_linear_end + 1 : n_all_weights], sum(n_levels), n_outputs, 0));
