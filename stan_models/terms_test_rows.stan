// Include this file in generated quantities, after terms_unpack.stan. For the rows to predict, it defines
// the network's features `x1_drawn`, and `beside`: what the other terms add to its outputs.
matrix[N_test, K + J] drawn = J ? append_col(x_test, x_linear_test) : x_test;
if (n_stand_ins) {
  drawn += diag_post_multiply(is_unknown, stand_ins[discrete_range_rng(1, n_stand_ins)]);
}
matrix[N_test, K + 1] x1_drawn = append_col(drawn[ : , 1 : K], rep_vector(1, N_test));
matrix[N_test, n_outputs] beside = rep_matrix(0, N_test, n_outputs);
if (J) {
  beside += drawn[ : , K + 1 : ] * linear;
}
for (f in 1 : F) {
  // A new level gets the spread between the known ones.
  matrix[n_levels[f], n_outputs] known = effects[sum(n_levels[1 : f - 1]) + 1 : sum(n_levels[1 : f])];
  row_vector[n_outputs] new_effect;
  for (o in 1 : n_outputs) {
    new_effect[o] = mean(known[ : , o]) + sd(known[ : , o]) * std_normal_rng();
  }
  for (n in 1 : N_test) {
    beside[n] += level_test[f, n] ? effects[level_test[f, n]] : new_effect;
  }
}
