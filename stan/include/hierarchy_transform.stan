// Long vectors must stay struct-of-arrays, which a test checks. Reading one element in a loop
// would undo that, so the few scalars live in arrays of their own.
vector[n_fixed] fixed = group_centre[1:n_fixed] + group_root[1:n_fixed] * group_raw;
array[n_varying] real spread;
array[n_correlations] real correlation;
vector[n_effects] effects;  // grouping by grouping, then coefficient by coefficient
real hierarchy_density = -0.5 * dot_self((fixed - prior_mean) ./ prior_sd);
{
  vector[size(guess_shift)] shift = guess_shift - guess_coupling * fixed;
  vector[n_bends * n_bent] bend_start = bend_coupling * fixed - bend_origin;
  int varying_done = 0;
  int effects_done = 0;
  int guess_done = 0;
  int correlations_done = 0;
  for (g in 1:n_groupings) {
    int D = varying_count[g];
    int M = n_members[g];
    #include covariance_root.stan
    if (n_guess > 0) {
      #include effects_preconditioned.stan
    } else {
      #include effects_noncentred.stan
    }
    varying_done += D;
    effects_done += D * M;
  }
}
