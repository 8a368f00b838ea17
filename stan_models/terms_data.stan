// The data of bnnbench's own programs: that of nn_data.stan, and the terms that stand beside the network.
// For a plain network, x_group is 1 to K, and J, F, sparse_scale and every n_ here are 0.
#include nn_data.stan

array[K] int<lower=1> x_group;        // features of one group, such as a column's knots, share a scale

// A linear term, which goes past the network to its outputs.
int<lower=0> J;                       // its features
array[J] int<lower=1> linear_group;
matrix[J ? N : 0, J] x_linear;
matrix[J ? N_test : 0, J] x_linear_test;

// Factors with an effect for each level. Levels are numbered on from one factor to the next.
int<lower=0> F;
array[F] int<lower=1> n_levels;
vector<lower=0>[F] level_spread;      // the prior's median for the sd between a factor's levels
array[F, N] int<lower=1, upper=sum(n_levels)> level;
array[F, N_test] int<lower=0, upper=sum(n_levels)> level_test;   // 0 is a new level

// Above 0, the hierarchical prior becomes a regularised horseshoe, with this as its typical global scale.
real<lower=0> sparse_scale;

// Where a feature of a row to predict is unknown, each draw takes it from one of some plausible rows.
int<lower=0> n_stand_ins;
matrix[n_stand_ins, K + J] stand_ins;
matrix<lower=0, upper=1>[n_stand_ins ? N_test : 0, K + J] is_unknown;

// Either nothing, or values at which to hold the family's parameters: a mode can drive sigma to zero.
int<lower=0> n_held_noise;
array[n_held_noise] real held_log_noise;

// Either nothing, or for each weight what the data alone say of it. See terms_unpack.stan.
int<lower=0> n_guides;
vector<lower=0>[n_guides] guide_precision;
vector[n_guides] guide_estimate;
array[2, n_guides] int<lower=1> guide_scale;   // the two log scales that multiply it; one past the last is none
