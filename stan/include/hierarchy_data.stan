// The hierarchy that every family shares; docs/hierarchy.md has the mathematics.
// A unit is a set of trials that share all their parameter values.
int n_units;
int n_parameters;
vector[n_parameters] offsets;

// Population coefficients, ordered by parameter.
int n_fixed;
array[n_parameters] int fixed_count;
matrix[n_units, n_fixed] fixed_design;
vector[n_fixed] prior_mean;
vector[n_fixed] prior_sd;

// Coefficients that vary over the members of a grouping (participants, items).
int n_groupings;
array[n_groupings] int n_members;
array[n_groupings] int varying_count;
int n_varying;
array[n_varying] int varying_parameter;
array[n_varying] vector[n_units] varying_design;
int n_effects;
array[n_varying, n_units] int effect_index;
vector[n_varying] spread_prior;
vector[n_varying] spread_knee;

// Free partial correlations, row by row; the beta shapes make their prior LKJ.
int n_correlations;
array[n_varying] int correlation_count;
vector[n_correlations] correlation_shape;

// The group-level vector is group_centre + group_root * group_raw.
int n_group;
vector[n_group] group_centre;
matrix[n_group, n_group] group_root;

// A Gaussian guess at each member's likelihood. It changes the speed, never the posterior.
int n_guess;
vector[n_guess] guess_precision;
vector[n_guess > 0 ? n_effects : 0] guess_shift;
matrix[n_guess > 0 ? n_effects : 0, n_fixed] guess_coupling;

// Bends straighten what is curved or skewed in the members' likelihoods, and are as harmless.
int n_bends;
int n_bent;
array[n_bends, n_varying] vector[n_bent] bend_axis;
array[n_bends, n_varying] vector[n_bent] bend_push;
array[n_bends] vector[n_bent] bend_skew;  // axis' * push
vector[n_bends * n_bent] bend_origin;
matrix[n_bends * n_bent, n_fixed] bend_coupling;
array[2] real bend_shape;  // the squared radius of its corner, and its mean height

// When probing, each unit's parameters and weight are the program's parameters, so that the
// gradient holds each unit's score and log-likelihood.
int<lower=0, upper=1> probing;
int n_probed_nodes;  // all of them, for the pointwise log-likelihood, or none
