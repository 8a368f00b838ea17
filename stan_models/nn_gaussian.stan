// A network for a numeric target: y ~ Normal(first output, sigma), or one of two other noises.
//
// log_noises holds log(sigma - sigma_floor), then log(bend) if varying or log(degrees of freedom - 2) if student.
functions {
  #include terms_functions.stan
}
data {
  #include terms_data.stan
  vector[N] y;                        // standardised target
  int<lower=1, upper=3> noise;        // 1 constant, 2 varying (needs two outputs), 3 student
  real<lower=0> sigma_floor;          // added to sigma, so that repeated rows cannot collapse it
  // Rows whose value is only known to be at least y (side 1) or at most y (side -1). Not with student noise.
  int<lower=0, upper=(noise == 3 ? 0 : N)> n_censored;
  array[n_censored] int<lower=1, upper=N> censored_row;
  vector<lower=-1, upper=1>[n_censored] censored_side;
}
transformed data {
  int n_noise = noise == 1 ? 1 : 2;
  #include terms_transformed_data.stan
  vector[N] observed_weight = row_weight;
  observed_weight[censored_row] = rep_vector(0, n_censored);
  real total_observed = sum(observed_weight);
}
parameters {
  #include terms_parameters.stan
}
model {
  #include terms_unpack.stan
  matrix[N, n_outputs] outputs = nn_predict(x1, w, log_scale, sizes, activation, prior);
  #include terms_outputs.stan
  vector[N] residual = y - outputs[ : , 1];
  real sigma = sigma_floor + exp(log_noise[1]);
  vector[n_censored] censored_z = residual[censored_row] / sigma;
  target += log_prior + terms_sigma_prior(log_noise[1], prior);

  // Stan's densities take no row weights, so they are written out.
  if (noise == 1) {
    target += -0.5 * dot_product(observed_weight, square(residual)) / square(sigma) - total_observed * log(sigma);
  } else if (noise == 2) {
    vector[N] row_sigma = sigma_floor + terms_bent_sigma(outputs[ : , 2], log_noise[1], log_noise[2]);
    target += -0.5 * square(log_noise[2] + 1);
    target += -dot_product(observed_weight, 0.5 * square(residual ./ row_sigma) + log(row_sigma));
    censored_z = residual[censored_row] ./ row_sigma[censored_row];
  } else {
    real nu = 2 + exp(log_noise[2]);
    target += -0.5 * square(log_noise[2] - 2);
    target += total_weight * (lgamma((nu + 1) / 2) - lgamma(nu / 2) - 0.5 * log(nu) - log(sigma))
              - (nu + 1) / 2 * dot_product(row_weight, log1p(square(residual) / (nu * square(sigma))));
  }
  if (n_censored) {
    // erfc underflows soon after 30 sds, so the part of z past that takes the tail's asymptote, exp(-z^2 / 2) / z.
    vector[n_censored] z = censored_z .* censored_side;
    vector[n_censored] past = 0.5 * (z - 30 + abs(z - 30));
    target += dot_product(row_weight[censored_row],
                          log(0.5 * erfc((z - past) / sqrt2())) - past .* (30 + 0.5 * past) - log1p(past / 30));
  }
}
generated quantities {
  real sigma;                         // in units of y; under varying noise, where the bend is 0
  vector[N_test] mean_test;
  vector[N_test] y_test;
  sigma = sigma_floor + exp(n_held_noise ? held_log_noise[1] : log_noises[1]);
  if (N_test > 0) {
    #include terms_unpack.stan
    #include terms_test_rows.stan
    matrix[N_test, n_outputs] outputs = nn_predict(x1_drawn, w, log_scale, sizes, activation, prior) + beside;
    mean_test = outputs[ : , 1];
    if (noise == 1) {
      y_test = to_vector(normal_rng(mean_test, sigma));
    } else if (noise == 2) {
      y_test = to_vector(normal_rng(mean_test,
                                    sigma_floor + terms_bent_sigma(outputs[ : , 2], log_noise[1], log_noise[2])));
    } else {
      y_test = to_vector(student_t_rng(2 + exp(log_noise[2]), mean_test, sigma));
    }
  }
}
