// The Cholesky factor of one grouping's covariance, with its half-normal and LKJ priors.
matrix[D, D] root = rep_matrix(0, D, D);
for (i in 1:D) {
  int v = varying_done + i;
  // An SD is the softplus of its raw value: a likelihood is too steep in the log of an SD.
  int at = n_fixed + v;
  real raw_spread = group_centre[at] + dot_product(group_root[at], group_raw);
  spread[v] = spread_knee[v] * log1p_exp(raw_spread);
  hierarchy_density += log_inv_logit(raw_spread) - 0.5 * square(spread[v] / spread_prior[v]);

  real unexplained = spread[v];
  for (j in 1:correlation_count[v]) {
    int c = correlations_done + j;
    at = n_fixed + n_varying + c;
    real raw_partial = group_centre[at] + dot_product(group_root[at], group_raw);
    real stretch = cosh(raw_partial);
    root[i, j] = unexplained * tanh(raw_partial);
    unexplained /= stretch;
    hierarchy_density += -2 * correlation_shape[c] * log(stretch);
    correlation[c] = dot_product(root[i], root[j]) / (spread[v] * spread[varying_done + j]);
  }
  root[i, i] = unexplained;
  correlations_done += correlation_count[v];
}
