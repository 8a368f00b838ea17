// The obvious regression network: the speed baseline, and an oracle for the tuned program.
data {
  int<lower=1> N;
  int<lower=1> K;
  int<lower=1> H;
  int<lower=1> width;
  matrix[N, K] x;
  vector[N] y;
}
transformed data {
  vector[N] ones = rep_vector(1, N);
}
parameters {
  matrix[K, width] W_in;
  array[H - 1] matrix[width, width] W_hidden;
  array[H] row_vector[width] b;
  matrix[width, 1] W_out;
  row_vector[1] b_out;
  real<lower=0> sigma;
}
transformed parameters {
  vector[N] outputs;
  {
    array[H] matrix[N, width] h;
    h[1] = inv_logit(x * W_in + ones * b[1]);
    for (l in 2 : H) {
      h[l] = inv_logit(h[l - 1] * W_hidden[l - 1] + ones * b[l]);
    }
    outputs = h[H] * W_out[ : , 1] + b_out[1];
  }
}
model {
  to_vector(W_in) ~ normal(0, 1);
  for (l in 1 : H - 1) {
    to_vector(W_hidden[l]) ~ normal(0, 1);
  }
  for (l in 1 : H) {
    b[l] ~ normal(0, 1);
  }
  to_vector(W_out) ~ normal(0, 1);
  b_out ~ normal(0, 1);
  sigma ~ normal(0, 1);
  y ~ normal(outputs, sigma);
}
