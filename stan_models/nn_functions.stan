// Functions shared by every bnnbench program. Include this file in a functions block.
//
// `sizes` lists the inputs, each hidden width and the outputs. `weights` holds one
// (inputs + 1) x outputs matrix per layer, row by row, with the biases as its last row.
// Activations: 1 logistic, 2 tanh, 3 relu. Priors: 1 standard, 2 gamma, 3 hierarchical.
//
// Matrices meet only calls that `stanc --O1` keeps in struct-of-arrays form. After an edit,
// read `stanc --O1 --debug-mem-patterns`: one fmax, or one element indexed in a loop (hence
// the slices of length one), silently makes the gradient several times slower.

// The number of weights and biases in the first n layers.
int nn_count_weights(array[] int sizes, int n) {
  int count = 0;
  for (l in 1 : n) {
    count += (sizes[l] + 1) * sizes[l + 1];
  }
  return count;
}

// Learned scales: none; one for all weights; or one per layer, then one per input.
int nn_count_scales(array[] int sizes, int prior) {
  return prior == 1 ? 0 : prior == 2 ? 1 : size(sizes) - 1 + sizes[1];
}

// Stan's ordered transform, applied to each hidden layer's biases. (A ragged set of
// `ordered` vectors cannot be declared.) They come in as the first bias and the log gaps.
vector nn_order_biases(vector unordered, array[] int sizes, int ordered_biases) {
  vector[rows(unordered)] w = unordered;
  for (l in 1 : ordered_biases * (size(sizes) - 2)) {
    int last = nn_count_weights(sizes, l);
    int first = last - sizes[l + 1] + 1;
    if (last > first) {
      w[first + 1 : last] = unordered[first] + cumulative_sum(exp(unordered[first + 1 : last]));
    }
  }
  return w;
}

// The log Jacobian of nn_order_biases.
real nn_order_adjustment(vector unordered, array[] int sizes, int ordered_biases) {
  real total = 0;
  for (l in 1 : ordered_biases * (size(sizes) - 2)) {
    int last = nn_count_weights(sizes, l);
    if (sizes[l + 1] > 1) {
      total += sum(unordered[last - sizes[l + 1] + 2 : last]);
    }
  }
  return total;
}

// The log density of log(sd) when the precision 1 / sd^2 is Gamma(1, rate).
real nn_log_sd_prior(real log_sd, real rate) {
  return -2 * log_sd - rate * exp(-2 * log_sd);
}

// The log prior of the weights and their scales, without constants.
real nn_log_prior(vector w, array[] real log_scale, array[] int sizes, int prior) {
  real lp = -0.5 * dot_self(w);
  if (prior == 2) {
    real rate = size(sizes) > 2 ? 0.1 : 0.01;  // a network, or logistic regression
    lp = lp * exp(-2 * log_scale[1]) - rows(w) * log_scale[1]
         + nn_log_sd_prior(log_scale[1], rate);
  } else if (prior == 3) {
    lp -= 0.5 * sum(square(log_scale));  // non-centred: nn_layer applies the scales
  }
  return lp;
}

// Layer l as an (inputs + 1) x outputs matrix, with the hierarchical prior's scales applied,
// its weights times `gain` and its biases times `bias_gain`.
matrix nn_layer(vector w, array[] real log_scale, array[] int sizes, int prior, int l,
                real gain, real bias_gain) {
  int n_in = sizes[l];
  int n_layers = size(sizes) - 1;
  real layer_scale = prior == 3 ? exp(log_scale[l]) : 1;
  // The output bias keeps a fixed scale, so a base rate is free while the weights shrink.
  real bias_scale = prior == 3 && l == n_layers ? 3 : layer_scale;
  vector[n_in + 1] scale = rep_vector(gain * layer_scale / sqrt(prior == 3 ? n_in : 1), n_in + 1);
  scale[n_in + 1 : n_in + 1] = rep_vector(bias_gain * bias_scale, 1);
  if (prior == 3 && l == 1) {
    scale[1 : n_in] = scale[1 : n_in] .* exp(to_vector(log_scale[n_layers + 1 : n_layers + n_in]));
  }
  // to_matrix needs `w` as an array of structs; the product turns it into a struct of arrays.
  return diag_pre_multiply(scale,
                           to_matrix(w[nn_count_weights(sizes, l - 1) + 1 : nn_count_weights(sizes, l)],
                                     n_in + 1, sizes[l + 1], 0));
}

// Each rows x width temporary costs a value and an adjoint array, so a hidden layer is just
// one product and one call of nn_units. These stand in for the real activations:
//   logistic(z) = u(z)    tanh(z) = 2 u(2 z) - 1    with u = inv_logit (Stan's tanh is scalar)
//   relu(z) = u(z) / 2                              with u(z) = z + |z|
// Pass it a variable: stanc pastes an argument in wherever it is used, products included.
matrix nn_units(matrix z, int activation) {
  if (activation == 3) {
    return z + abs(z);
  }
  return inv_logit(z);
}

// Layer l, padded to n_rows x n_cols, with the constants above folded in. A hidden layer
// gains a unit that is always 1/2: it carries the next layer's biases.
matrix nn_folded_layer(vector w, array[] real log_scale, array[] int sizes, int activation, int prior,
                       int l, int n_rows, int n_cols) {
  int bias = sizes[l] + 1;
  int n_out = sizes[l + 1];
  int is_hidden = l < size(sizes) - 1;
  real gain_out = is_hidden && activation == 2 ? 2 : 1;
  real gain_in = l == 1 || activation == 1 ? 1 : activation == 2 ? 2 : 0.5;
  real constant_in = l == 1 ? 1 : 0.5;
  matrix[n_rows, n_cols] folded = rep_matrix(0.0, n_rows, n_cols);
  folded[1 : bias, 1 : n_out]
    = nn_layer(w, log_scale, sizes, prior, l, gain_out * gain_in, gain_out / constant_in);
  if (l > 1 && activation == 2) {
    // The - 1 of the tanh below: each bias loses the sum of its unit's weights.
    row_vector[n_cols] shifted = (2 * one_hot_row_vector(n_rows, bias) - 1) * folded;
    folded[bias] = shifted;
  }
  if (is_hidden && activation == 3) {
    folded[bias, n_out + 1 : n_out + 1] = rep_row_vector(0.25 / constant_in, 1);
  }
  return folded;
}

// The network's outputs, rows x outputs. `x1` is the features and then a column of ones;
// `w` is the result of nn_order_biases.
matrix nn_predict(matrix x1, vector w, array[] real log_scale, array[] int sizes, int activation,
                  int prior) {
  int H = size(sizes) - 2;
  int n_first = sizes[2] + 1;
  int n_out = sizes[H + 2];
  // A Stan variable cannot change size, so the later hidden layers share the widest one's.
  int n_second = H == 1 ? n_out : max(sizes[3 : H + 1]) + 1;
  // The layers are named first: a matrix declared from a function call is filled with NaN before it.
  matrix[cols(x1), n_first] layer_1
    = nn_folded_layer(w, log_scale, sizes, activation, prior, 1, cols(x1), n_first);
  matrix[n_first, n_second] layer_2
    = nn_folded_layer(w, log_scale, sizes, activation, prior, 2, n_first, n_second);
  matrix[rows(x1), n_first] first = x1 * layer_1;
  // The reverse pass of abs branches on each element. Where that would be most of the work, a square
  // root stands in for it, and ReLU's linear half goes round the units as one small product.
  int is_narrow_relu = activation == 3 && 4 * (cols(x1) + n_second) < 3 * n_first;
  if (is_narrow_relu) {
    first = sqrt(square(first));
  } else {
    first = nn_units(first, activation);
  }
  matrix[rows(x1), n_second] z = first * layer_2;
  if (is_narrow_relu) {
    z = z + x1 * (layer_1 * layer_2);
  }
  for (l in 3 : H) {
    z = nn_units(z, activation)
        * nn_folded_layer(w, log_scale, sizes, activation, prior, l, n_second, n_second);
  }
  if (H == 1) {
    return z;
  }
  return nn_units(z, activation)
         * nn_folded_layer(w, log_scale, sizes, activation, prior, H + 1, n_second, n_out);
}

// The weighted log likelihood of classes y under softmax(logits).
real nn_softmax_log_likelihood(matrix logits, array[] int y, matrix weighted_one_hot,
                               vector row_weight, int weighted) {
  int C = cols(logits);
  real lp;
  if (weighted) {
    // The GLM takes no weights. This log-sum-exp goes a column at a time and cannot overflow.
    vector[rows(logits)] normaliser = logits[ : , 1];
    for (c in 2 : C) {
      normaliser = normaliser + log1p_exp(logits[ : , c] - normaliser);
    }
    lp = sum(logits .* weighted_one_hot) - dot_product(row_weight, normaliser);
  } else {
    lp = categorical_logit_glm_lpmf(y | logits, rep_vector(0, C), identity_matrix(C));
  }
  return lp;
}

// Row n holds row_weight[n] in column y[n].
matrix nn_weighted_one_hot(array[] int y, vector row_weight, int C) {
  matrix[size(y), C] one_hot = rep_matrix(0, size(y), C);
  for (n in 1 : size(y)) {
    one_hot[n, y[n]] = row_weight[n];
  }
  return one_hot;
}

// The softmax of each row.
matrix nn_softmax(matrix logits) {
  matrix[rows(logits), cols(logits)] p;
  for (n in 1 : rows(logits)) {
    p[n] = softmax(logits[n]')';
  }
  return p;
}
