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

// A joint mode over weights and scales is the zero network, so optimisers hold the scales
// at 1 (the gamma prior's too) and samplers learn them.
int<lower=0, upper=1> learn_scales;

// Either nothing, or the unit that each entry of `weights` is measured in. ADVI starts every
// sd at 1 and L-BFGS steps alike in all directions, so rough posterior sds help them both.
int<lower=0> n_units;
vector<lower=0>[n_units] weight_unit;
