// Logistic regression: the network with no hidden layer (H = 0). Two classes take one
// output, the log odds of class 2; more classes take one output each and a softmax.
functions {
  #include terms_functions.stan

  // One row per feature, then the intercepts. A feature with a prior of its own ignores the learned scales.
  matrix coefficients(vector w, array[] real log_scale, array[] int sizes, int prior,
                      array[] int chosen, vector chosen_mean, vector chosen_sd) {
    array[size(log_scale)] real own = log_scale;
    matrix[sizes[1] + 1, sizes[2]] means = rep_matrix(0.0, sizes[1] + 1, sizes[2]);
    for (c in 1 : size(chosen)) {
      own[1 + chosen[c]] = log(chosen_sd[c]) + 0.5 * log(sizes[1]) - log_scale[1];
    }
    means[chosen, 1] = chosen_mean;
    return means + nn_layer(w, own, sizes, prior, 1, 1, 1);
  }
}
data {
  #include terms_data.stan
  array[N] int<lower=1, upper=max(n_outputs, 2)> y;
  // Features whose coefficients are Normal(chosen_mean, chosen_sd): for two classes, under the hierarchical prior.
  int<lower=0> n_chosen;
  array[n_chosen] int<lower=1, upper=K> chosen;
  vector[n_chosen] chosen_mean;
  vector<lower=0>[n_chosen] chosen_sd;
}
transformed data {
  int n_noise = 0;
  #include terms_transformed_data.stan
  int C = max(n_outputs, 2);
  matrix[N, C] one_hot = nn_weighted_one_hot(y, row_weight, C);
  vector[N] against = 3 - 2 * to_vector(y);   // 1 for class 1 and -1 for class 2
  int is_plain = n_outputs == 1 && !weighted && !F;
  matrix[is_plain * N, K + 1] signed_x = diag_pre_multiply(-against[1 : is_plain * N], x1[1 : is_plain * N]);
  vector[K + 1] largest;
  for (k in 1 : K + 1) {
    largest[k] = max(abs(x1[ : , k]));
  }
}
parameters {
  #include terms_parameters.stan
}
model {
  #include terms_unpack.stan
  matrix[K + 1, n_outputs] beta = coefficients(w, log_scale, sizes, prior, chosen, chosen_mean, chosen_sd);
  target += log_prior;
  // inv_logit and log vectorise, and bernoulli_logit_glm's log1p does not. But past log odds of 700 they underflow.
  real most_log_odds = dot_product(largest, abs(beta[ : , 1]));
  if (is_plain && most_log_odds < 700) {
    vector[N] probability = inv_logit(signed_x * beta[ : , 1]);
    target += sum(log(probability));
  } else {
    matrix[N, n_outputs] outputs = x1 * beta;
    #include terms_outputs.stan
    if (n_outputs > 1) {
      target += nn_softmax_log_likelihood(outputs, y, one_hot, row_weight, weighted);
    } else {
      target += -dot_product(row_weight, log1p_exp(against .* outputs[ : , 1]));
    }
  }
}
generated quantities {
  matrix[N_test, C] probability_test;
  if (N_test > 0) {
    #include terms_unpack.stan
    #include terms_test_rows.stan
    matrix[N_test, n_outputs] logits
      = x1_drawn * coefficients(w, log_scale, sizes, prior, chosen, chosen_mean, chosen_sd) + beside;
    probability_test = nn_softmax(n_outputs > 1 ? logits : append_col(rep_vector(0, N_test), logits));
  }
}
