// A network for a numeric target: y ~ Normal(first output, sigma), or one of two other noises.
functions {
  #include nn_functions.stan

  // Each row's sigma under varying noise. The second output bends sigma by a learned amount,
  // so constant noise is the special case of no bend; log1p_exp grows slowly far from the data.
  vector nn_row_sigma(matrix outputs, real sigma, real bend, real sigma_floor) {
    return sigma_floor + (sigma / log2()) * log1p_exp(bend * outputs[ : , 2]);
  }
}
data {
  #include nn_data.stan
  vector[N] y;                        // standardised target
  int<lower=1, upper=3> noise;        // 1 constant, 2 varying (needs two outputs), 3 student
  real<lower=0> sigma_floor;          // added to sigma, so that repeated rows cannot collapse it
  // Either nothing, or values at which to hold log_noise: a mode can drive sigma to zero.
  int<lower=0, upper=2> n_held_noise;
  array[n_held_noise] real held_log_noise;
}
transformed data {
  #include nn_transformed_data.stan
  int n_noise = noise == 1 ? 1 : 2;
}
parameters {
  #include nn_parameters.stan
  // log(sigma - sigma_floor), then log(bend) if varying or log(degrees of freedom - 2) if student
  array[n_noise - n_held_noise] real<multiplier=log_unit> log_noises;
}
model {
  #include nn_unpack.stan
  array[n_noise] real log_noise = n_held_noise ? held_log_noise : log_noises;
  real excess = exp(log_noise[1]);
  matrix[N, n_outputs] outputs = nn_predict(x1, w, log_scale, sizes, activation, prior);
  vector[N] residual = y - outputs[ : , 1];

  target += nn_log_prior(w, log_scale, sizes, prior);
  target += nn_order_adjustment(unordered, sizes, ordered_biases);
  // Gamma(1, 0.1) on the precision, or half-Normal(0, 1) on sigma; with their Jacobians.
  target += prior == 2 ? nn_log_sd_prior(log_noise[1], 0.1) : log_noise[1] - 0.5 * square(excess);

  // Stan's densities take no row weights, so they are written out.
  if (noise == 1) {
    real sigma = sigma_floor + excess;
    target += -0.5 * dot_product(row_weight, square(residual)) / square(sigma)
              - total_weight * log(sigma);
  } else if (noise == 2) {
    vector[N] sigma = nn_row_sigma(outputs, excess, exp(log_noise[2]), sigma_floor);
    target += -0.5 * square(log_noise[2] + 1);
    target += -dot_product(row_weight, 0.5 * square(residual ./ sigma) + log(sigma));
  } else {
    real sigma = sigma_floor + excess;
    real nu = 2 + exp(log_noise[2]);
    target += -0.5 * square(log_noise[2] - 2);
    target += total_weight * (lgamma((nu + 1) / 2) - lgamma(nu / 2) - 0.5 * log(nu) - log(sigma))
              - (nu + 1) / 2 * dot_product(row_weight, log1p(square(residual) / (nu * square(sigma))));
  }
}
generated quantities {
  real sigma;                         // in units of y; under varying noise, where the bend is 0
  vector[N_test] mean_test;
  vector[N_test] y_test;
  {
    array[n_noise] real log_noise = n_held_noise ? held_log_noise : log_noises;
    sigma = sigma_floor + exp(log_noise[1]);
    if (N_test > 0) {
      #include nn_unpack.stan
      matrix[N_test, n_outputs] outputs = nn_predict(x1_test, w, log_scale, sizes, activation, prior);
      mean_test = outputs[ : , 1];
      if (noise == 1) {
        y_test = to_vector(normal_rng(mean_test, sigma));
      } else if (noise == 2) {
        y_test = to_vector(normal_rng(mean_test, nn_row_sigma(outputs, exp(log_noise[1]),
                                                              exp(log_noise[2]), sigma_floor)));
      } else {
        y_test = to_vector(student_t_rng(2 + exp(log_noise[2]), mean_test, sigma));
      }
    }
  }
}
