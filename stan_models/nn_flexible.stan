// A network with a learned transformation h of each target: P(Y <= y) = inv_logit((h(y) - centre) / sigma).
// Target t takes its centre from output 2 t - 1, and output 2 t bends its sigma.
//
// A target's values are cut into segments, and h rises linearly along each. A point mass, such as a heap at
// zero or a grade, is a segment of no width. Every observation is an interval within one segment: tiny for a
// measurement, a cell of a lattice, a whole point mass, or open at one end if it is censored.
//
// For each target in turn, log_noises holds log(sigma), log(bend) and the standard normals that shape h.
functions {
  #include terms_functions.stan

  vector flexible_sigma(vector second, real log_sigma, real log_bend) {
    return 1e-4 + 0.55 * terms_bent_sigma(second, log_sigma, log_bend);   // this logistic has an sd of 1
  }

  // The value at which h is `height`. Past the ends, h goes on straight or as the log of the distance to a bound.
  real flexible_value(real height, vector heights, vector rise, vector low, vector high, vector bounds, real cell) {
    int k = 1;
    while (k < rows(rise) && heights[k + 1] < height) {
      k += 1;
    }
    real y = low[k] + (height - heights[k]) / rise[k] * (high[k] - low[k]);
    real edge = y < low[1] ? low[1] : high[rows(rise)];
    real bound = y < low[1] ? bounds[1] : bounds[2];
    if ((y < low[1] || y > edge) && abs(bound) < 1e300) {
      real left = bound == edge ? 0 : abs(bound - edge) * exp(-abs((y - edge) / (bound - edge)));
      y = bound + (y < low[1] ? 1 : -1) * fmax(left, cell / 4);
    }
    return cell > 0 ? low[1] + cell * (floor((y - low[1]) / cell) + 0.5) : y;
  }
}
data {
  #include terms_data.stan
  int<lower=1> T;                            // targets
  array[T] int<lower=1> n_segments;
  array[T] int<lower=1> n_shapes;
  // The targets' segments are numbered on from one to the next, and so are their shape parameters.
  vector[sum(n_segments)] log_rise;          // of h along each segment, when the shape parameters are 0
  matrix[sum(n_segments), sum(n_shapes)] shape_basis;
  matrix[sum(n_segments), sum(n_segments)] to_height;   // from the rises to h at each segment's start,
  vector[sum(n_segments)] height_offset;                // less this

  array[T, N] int<lower=1, upper=sum(n_segments)> segment_of;
  array[T] vector[N] start;                  // of the row's interval, as a share of its segment
  array[T] vector<lower=0>[N] length;
  array[T] vector<lower=0, upper=1>[N] has_start;   // 0 where that end is open; a blank has neither end
  array[T] vector<lower=0, upper=1>[N] has_end;

  // For predictions, which are in the target's own units.
  vector[sum(n_segments)] segment_low;
  vector[sum(n_segments)] segment_high;
  array[T] vector[2] bounds;                 // 1e300 or more in size where there is none
  vector<lower=0>[T] cell;                   // a lattice's step, or 0
}
transformed data {
  int n_noise = 2 * T + sum(n_shapes);
  #include terms_transformed_data.stan
  array[T] int sigma_at;
  array[sum(n_shapes)] int shape_at;
  array[T] vector[N] start_weight;
  array[T] vector[N] end_weight;
  array[T] vector[N] both_weight;
  for (t in 1 : T) {
    int before = sum(n_shapes[1 : t - 1]);
    sigma_at[t] = 2 * t - 1 + before;
    for (k in 1 : n_shapes[t]) {
      shape_at[before + k] = sigma_at[t] + 1 + k;
    }
    start_weight[t] = row_weight .* has_start[t];
    end_weight[t] = row_weight .* has_end[t];
    both_weight[t] = start_weight[t] .* has_end[t];
  }
  int n_levels_averaged = 500;
  vector[n_levels_averaged] noise_grid
    = logit(linspaced_vector(n_levels_averaged, 0.5, n_levels_averaged - 0.5) / n_levels_averaged);
}
parameters {
  #include terms_parameters.stan
}
model {
  #include terms_unpack.stan
  matrix[N, n_outputs] outputs = nn_predict(x1, w, log_scale, sizes, activation, prior);
  #include terms_outputs.stan
  vector[sum(n_shapes)] shape = to_vector(log_noise[shape_at]);
  vector[sum(n_segments)] rise = exp(log_rise + shape_basis * shape);
  vector[sum(n_segments)] height = height_offset + to_height * rise;
  target += log_prior - 0.5 * dot_self(shape);
  for (t in 1 : T) {
    real log_sigma = log_noise[sigma_at[t]];
    real log_bend = log_noise[sigma_at[t] + 1];
    vector[N] sigma = flexible_sigma(outputs[ : , 2 * t], log_sigma, log_bend);
    vector[N] steepness = rise[segment_of[t]] ./ sigma;
    vector[N] a = (height[segment_of[t]] - outputs[ : , 2 * t - 1]) ./ sigma + start[t] .* steepness;
    vector[N] minus_width = -length[t] .* steepness;
    target += terms_sigma_prior(log_sigma, prior) - 0.5 * square(log_bend + 1);
    // inv_logit(b) - inv_logit(a) = inv_logit(b) inv_logit(-a) (1 - exp(a - b)), which never cancels.
    target += dot_product(both_weight[t], log1m_exp(minus_width)) - dot_product(start_weight[t], log1p_exp(a))
              - dot_product(end_weight[t], log1p_exp(minus_width - a));
  }
}
generated quantities {
  // Rows, and then on through the targets.
  vector[N_test * T] mean_test;              // over 500 evenly spaced quantiles, so it leaves out the far tails
  vector[N_test * T] y_test;
  if (N_test > 0) {
    #include terms_unpack.stan
    #include terms_test_rows.stan
    matrix[N_test, n_outputs] predicted = nn_predict(x1_drawn, w, log_scale, sizes, activation, prior) + beside;
    vector[sum(n_segments)] rise = exp(log_rise + shape_basis * to_vector(log_noise[shape_at]));
    vector[sum(n_segments)] height = height_offset + to_height * rise;
    matrix[T, T] root = identity_matrix(T);
    if (T > 1) {
      // Several targets' draws are joined by the correlation of the training residuals' normal scores.
      matrix[N, n_outputs] outputs = nn_predict(x1, w, log_scale, sizes, activation, prior);
      #include terms_outputs.stan
      matrix[N, T] scores;
      for (t in 1 : T) {
        vector[N] sigma = flexible_sigma(outputs[ : , 2 * t], log_noise[sigma_at[t]], log_noise[sigma_at[t] + 1]);
        vector[N] a = (height[segment_of[t]] + start[t] .* rise[segment_of[t]] - outputs[ : , 2 * t - 1]) ./ sigma;
        vector[N] b = a + length[t] .* rise[segment_of[t]] ./ sigma;
        vector[N] middle = (has_start[t] .* inv_logit(a) + 1 - has_end[t] .* inv_logit(-b)) / 2;
        scores[ : , t] = sqrt(row_weight) .* inv_Phi(fmin(fmax(middle, 1e-9), 1 - 1e-9));
      }
      matrix[T, T] products = crossprod(scores);
      root = cholesky_decompose(add_diag(quad_form_diag(products, inv_sqrt(diagonal(products))), 1e-9));
    }
    matrix[N_test, T] normals = to_matrix(normal_rng(rep_vector(0, N_test * T), 1), N_test, T);
    normals = normals * root';
    for (t in 1 : T) {
      array[n_segments[t]] int own = linspaced_int_array(n_segments[t], sum(n_segments[1 : t - 1]) + 1,
                                                         sum(n_segments[1 : t]));
      vector[N_test] sigma = flexible_sigma(predicted[ : , 2 * t], log_noise[sigma_at[t]], log_noise[sigma_at[t] + 1]);
      for (n in 1 : N_test) {
        vector[n_levels_averaged + 1] values = append_row(logit(Phi(normals[n, t])), noise_grid);
        for (k in 1 : rows(values)) {
          values[k] = flexible_value(predicted[n, 2 * t - 1] + sigma[n] * values[k], height[own], rise[own],
                                     segment_low[own], segment_high[own], bounds[t], cell[t]);
        }
        y_test[(t - 1) * N_test + n] = values[1];
        mean_test[(t - 1) * N_test + n] = mean(values[2 : ]);
      }
    }
  }
}
