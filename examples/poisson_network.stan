// A network for counts, built on bnnbench's functions: y ~ Poisson(exp(output)).
//
//   BNNRegressor(stan_file="poisson_network.stan").fit(X, counts)
//
// Because y is declared as integers, bnnbench passes it as it is, not standardised.
functions {
  #include nn_functions.stan
}
data {
  #include nn_data.stan
  array[N] int<lower=0> y;
  array[N_test] int<lower=0> y_observed;   // the targets of x_test when they are scored, else zeros
}
transformed data {
  #include nn_transformed_data.stan
  vector[N] weighted_y = row_weight .* to_vector(y);
  real log_mean = log((sum(weighted_y) + 1) / total_weight);   // so that an output of 0 is the average
}
parameters {
  #include nn_parameters.stan
}
model {
  #include nn_unpack.stan
  matrix[N, n_outputs] outputs = nn_predict(x1, w, log_scale, sizes, activation, prior);
  vector[N] log_rate = log_mean + outputs[ : , 1];
  target += nn_log_prior(w, log_scale, sizes, prior);
  target += nn_order_adjustment(unordered, sizes, ordered_biases);
  target += dot_product(weighted_y, log_rate) - dot_product(row_weight, exp(log_rate));
}
generated quantities {
  vector[N_test] mean_test;
  array[N_test] int y_test;
  vector[N_test] log_lik_test;
  if (N_test > 0) {
    #include nn_unpack.stan
    mean_test = exp(log_mean + nn_predict(x1_test, w, log_scale, sizes, activation, prior)[ : , 1]);
    for (n in 1 : N_test) {
      y_test[n] = poisson_rng(fmin(mean_test[n], 1e9));   // the generator's own limit
      log_lik_test[n] = poisson_lpmf(y_observed[n] | mean_test[n]);
    }
  }
}
