// The data that every bnnbench program takes. Include this file in a data block.
int<lower=1> N;                       // training rows
int<lower=1> K;                       // features
matrix[N, K] x;                       // standardised features
vector<lower=0>[N] row_weight;        // how many times each row counts
int<lower=0> N_test;                  // rows to predict; with 0, generated quantities cost nothing
matrix[N_test, K] x_test;

int<lower=0> H;                       // hidden layers; 0 in logistic regression
array[H] int<lower=1> widths;
int<lower=1> n_outputs;
int<lower=1, upper=3> activation;     // 1 logistic, 2 tanh, 3 relu
int<lower=1, upper=3> prior;          // 1 standard, 2 gamma, 3 hierarchical
int<lower=0, upper=1> ordered_biases;

// Either nothing, or a value for every log scale at which to hold it. Optimisers need this,
// since a joint mode over weights and scales is the zero network.
int<lower=0> n_held_scales;
array[n_held_scales] real held_log_scales;

// Either nothing, or the unit that each entry of `weights` is measured in. ADVI starts every
// sd at 1 and L-BFGS steps alike in all directions, so rough posterior sds help them both.
int<lower=0> n_units;
vector<lower=0>[n_units] weight_unit;
