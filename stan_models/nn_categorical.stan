// A network for classes: y ~ Categorical(softmax(outputs)), with one output per class.
functions {
  #include nn_functions.stan
}
data {
  #include nn_data.stan
  array[N] int<lower=1, upper=n_outputs> y;   // a class may be absent from these rows
}
transformed data {
  #include nn_transformed_data.stan
  matrix[N, n_outputs] one_hot = nn_weighted_one_hot(y, row_weight, n_outputs);
}
parameters {
  #include nn_parameters.stan
}
model {
  #include nn_unpack.stan
  matrix[N, n_outputs] logits = nn_predict(x1, w, log_scale, sizes, activation, prior);
  target += nn_log_prior(w, log_scale, sizes, prior);
  target += nn_order_adjustment(unordered, sizes, ordered_biases);
  target += nn_softmax_log_likelihood(logits, y, one_hot, row_weight, weighted);
}
generated quantities {
  matrix[N_test, n_outputs] probability_test;
  array[N_test] int y_test;
  if (N_test > 0) {
    #include nn_unpack.stan
    probability_test = nn_softmax(nn_predict(x1_test, w, log_scale, sizes, activation, prior));
    for (n in 1 : N_test) {
      y_test[n] = categorical_rng(probability_test[n]');
    }
  }
}
