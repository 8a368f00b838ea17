// Functions for bnnbench's own programs. Include this file in a functions block.
#include nn_functions.stan

// Each level's factor.
array[] int terms_factors(array[] int n_levels) {
  array[sum(n_levels)] int factor_of;
  for (f in 1 : size(n_levels)) {
    factor_of[sum(n_levels[1 : f - 1]) + 1 : sum(n_levels[1 : f])] = rep_array(f, n_levels[f]);
  }
  return factor_of;
}

// Layers' scales are LogNormal(0, 1). So are groups', or under the horseshoe they are half-Cauchy(0, 1).
real terms_scale_prior(vector by_layer, vector by_group, real sparse_scale) {
  return -0.5 * dot_self(by_layer)
         + (sparse_scale > 0 ? sum(by_group - log1p_exp(2 * by_group)) : -0.5 * dot_self(by_group));
}

// The log sd of each group's weights. The horseshoe's slab keeps an sd under 1 (Piironen and Vehtari 2017).
vector terms_log_scales(real layer, vector by_group, real sparse_scale) {
  if (sparse_scale > 0) {
    return -0.5 * log1p_exp(-2 * (by_group + (layer + log(sparse_scale))));
  }
  return by_group + (layer - 0.5 * log(rows(by_group)));
}

// The log prior of log(sigma): Gamma(1, 0.1) on the precision under the gamma prior, else half-Normal(0, 1).
real terms_sigma_prior(real log_sigma, int prior) {
  return prior == 2 ? nn_log_sd_prior(log_sigma, 0.1) : log_sigma - 0.5 * exp(2 * log_sigma);
}

// An output bends sigma by a learned amount. No bend is constant noise, and log1p_exp grows only slowly.
vector terms_bent_sigma(vector second, real log_sigma, real log_bend) {
  return (exp(log_sigma) / log2()) * log1p_exp(exp(log_bend) * second);
}
