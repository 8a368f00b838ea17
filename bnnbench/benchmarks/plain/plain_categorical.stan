// The obvious classification network: the speed baseline, and an oracle for the tuned program.
data {
  int<lower=1> N;
  int<lower=1> K;
  int<lower=1> H;
  int<lower=1> width;
  int<lower=2> C;
  matrix[N, K] x;
  array[N] int<lower=1, upper=C> y;
}
transformed data {
  vector[N] ones = rep_vector(1, N);
}
parameters {
  matrix[K, width] W_in;
  array[H - 1] matrix[width, width] W_hidden;
  array[H] row_vector[width] b;
  matrix[width, C] W_out;
  row_vector[C] b_out;
}
transformed parameters {
  matrix[N, C] outputs;
  {
    array[H] matrix[N, width] h;
    h[1] = inv_logit(x * W_in + ones * b[1]);
    for (l in 2 : H) {
      h[l] = inv_logit(h[l - 1] * W_hidden[l - 1] + ones * b[l]);
    }
    for (n in 1 : N) {
      outputs[n] = h[H][n] * W_out + b_out;
    }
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
  for (n in 1 : N) {
    y[n] ~ categorical_logit(outputs[n]');
  }
}
