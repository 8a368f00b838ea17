// A network for classes: y ~ Categorical(softmax(outputs)), with one output per class.
functions {
  #include terms_functions.stan
}
data {
  #include terms_data.stan
  array[N] int<lower=1, upper=n_outputs> y;   // a class may be absent from these rows
}
transformed data {
  int n_noise = 0;
  #include terms_transformed_data.stan
  matrix[N, n_outputs] one_hot = nn_weighted_one_hot(y, row_weight, n_outputs);
}
parameters {
  #include terms_parameters.stan
}
model {
  #include terms_unpack.stan
  matrix[N, n_outputs] outputs = nn_predict(x1, w, log_scale, sizes, activation, prior);
  #include terms_outputs.stan
  target += log_prior;
  target += nn_softmax_log_likelihood(outputs, y, one_hot, row_weight, weighted);
}
generated quantities {
  matrix[N_test, n_outputs] probability_test;
  array[N_test] int y_test;
  if (N_test > 0) {
    #include terms_unpack.stan
    #include terms_test_rows.stan
    probability_test = nn_softmax(nn_predict(x1_drawn, w, log_scale, sizes, activation, prior) + beside);
    for (n in 1 : N_test) {
      y_test[n] = categorical_rng(probability_test[n]');
    }
  }
}
