// A network for counts: y ~ Poisson or negative binomial, with mean exposure * base_rate * exp(first output).
//
// Past the largest rate in the data, the rate goes on straight instead, or a few draws would swamp a mean.
// The negative binomial's variance is mean + (dispersion * mean)^2. Its log_noises holds log(dispersion).
functions {
  #include terms_functions.stan

  vector counts_log_rate(vector first, real bend) {
    vector[rows(first)] past = 0.5 * (first - bend + abs(first - bend));
    return first - past + log1p(past);
  }
}
data {
  #include terms_data.stan
  array[N] int<lower=0> y;
  int<lower=0, upper=1> is_dispersed;   // 0 Poisson, 1 negative binomial
  real<lower=0> base_rate;              // so that an output of 0 is the average
  real<lower=0> largest_rate;
  vector<lower=0>[N] exposure;
  vector<lower=0>[N_test] exposure_test;
}
transformed data {
  int n_noise = is_dispersed;
  #include terms_transformed_data.stan
  vector[N] counts = to_vector(y);
  vector[N] weighted_y = row_weight .* counts;
  vector[N] log_base = log(base_rate * exposure);
  real bend = log(largest_rate / base_rate);
}
parameters {
  #include terms_parameters.stan
}
model {
  #include terms_unpack.stan
  matrix[N, n_outputs] outputs = nn_predict(x1, w, log_scale, sizes, activation, prior);
  #include terms_outputs.stan
  vector[N] first = outputs[ : , 1];
  vector[N] log_mean = log_base + counts_log_rate(first, bend);
  target += log_prior;
  // Stan's densities take no row weights, so they are written out.
  if (is_dispersed) {
    real shape = exp(-2 * log_noise[1]);
    vector[N] log_odds = log_mean + 2 * log_noise[1];
    target += terms_sigma_prior(log_noise[1], prior);
    target += dot_product(row_weight, lgamma(counts + shape) - (counts + shape) .* log1p_exp(log_odds))
              + dot_product(weighted_y, log_odds) - total_weight * lgamma(shape);
  } else {
    target += dot_product(weighted_y, log_mean) - dot_product(row_weight, exp(log_mean));
  }
}
generated quantities {
  vector[N_test] mean_test;
  array[N_test] int y_test;
  if (N_test > 0) {
    #include terms_unpack.stan
    #include terms_test_rows.stan
    vector[N_test] first = (nn_predict(x1_drawn, w, log_scale, sizes, activation, prior) + beside)[ : , 1];
    mean_test = base_rate * exposure_test .* exp(counts_log_rate(first, bend));
    for (n in 1 : N_test) {
      real shape = is_dispersed ? exp(-2 * log_noise[1]) : 0;
      real rate = mean_test[n] * (is_dispersed ? gamma_rng(shape, shape) : 1);
      y_test[n] = poisson_rng(fmin(rate + 1e-300, 1e9));   // the generator's own limits
    }
  }
}
