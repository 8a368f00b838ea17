// Logistic regression: the network with no hidden layer (H = 0). Two classes take one
// output, the log odds of class 2; more classes take one output each and a softmax.
functions {
  #include nn_functions.stan
}
data {
  #include nn_data.stan
  array[N] int<lower=1, upper=max(n_outputs, 2)> y;
}
transformed data {
  #include nn_transformed_data.stan
  int C = max(n_outputs, 2);
  matrix[N, C] one_hot = nn_weighted_one_hot(y, row_weight, C);
  vector[N] against = 3 - 2 * to_vector(y);   // 1 for class 1 and -1 for class 2
  array[N] int is_second = to_int(to_array_1d(to_vector(y) - 1));
}
parameters {
  #include nn_parameters.stan
}
model {
  #include nn_unpack.stan
  // One row per feature, then the intercepts.
  matrix[K + 1, n_outputs] beta = nn_layer(w, log_scale, sizes, prior, 1, 1, 1);
  target += nn_log_prior(w, log_scale, sizes, prior);
  if (n_outputs > 1) {
    matrix[N, n_outputs] logits = x1 * beta;
    target += nn_softmax_log_likelihood(logits, y, one_hot, row_weight, weighted);
  } else if (weighted) {
    target += -dot_product(row_weight, log1p_exp(against .* (x1 * beta[ : , 1])));
  } else {
    target += bernoulli_logit_glm_lpmf(is_second | x1, 0, beta[ : , 1]);
  }
}
generated quantities {
  matrix[N_test, C] probability_test;
  if (N_test > 0) {
    #include nn_unpack.stan
    matrix[N_test, n_outputs] logits = x1_test * nn_layer(w, log_scale, sizes, prior, 1, 1, 1);
    probability_test = nn_softmax(n_outputs > 1 ? logits : append_col(rep_vector(0, N_test), logits));
  }
}
