// The IAT model of LaFollette et al. (2026); see docs/published.md.
// Parameters: threshold, the two drifts and non-decision time, each kept positive by a softplus.
functions {
  #include include/wald.stan

  vector positive(vector x) {
    return 0.03 * log1p_exp(inv(0.03) * x);
  }
}
data {
  #include include/hierarchy_data.stan
  #include include/nodes_data.stan
  vector[n_units] first_response;  // 1 or 0
}
parameters {
  #include include/hierarchy_parameters.stan
}
transformed parameters {
  #include include/hierarchy_transform.stan
}
model {
  #include include/hierarchy_model.stan

  // The hierarchy is normal before the softplus, with half-normal SDs. Trade that for the
  // paper's: normals truncated at 0, and Gamma(1, 1) SDs. Coefficient v varies about fixed[v].
  for (v in 1:n_varying) {
    int M = n_members[1];
    real centre = group_centre[v] + dot_product(group_root[v], group_raw);
    real location = 0.03 * log1p_exp(centre / 0.03);
    target += 0.5 * (square(centre - prior_mean[v]) - square(location - prior_mean[v]))
              / square(prior_sd[v]) + log_inv_logit(centre / 0.03);
    target += 0.5 * square(spread[v] / spread_prior[v]) - spread[v];

    vector[M] effect = 1.0 * segment(effects, (v - 1) * M + 1, M);
    vector[M] unbounded = effect + centre;
    vector[M] value = positive(unbounded);
    target += 0.5 * (dot_self(effect) - dot_self(value - location)) / square(spread[v]);
    target += sum(unbounded - value) / 0.03  // the softplus's Jacobian
              - M * log(Phi(location / spread[v]));
  }

  vector[n_parameters * n_units] natural = positive(linear);
  int units_done = 0;
  int nodes_done = 0;
  for (batch in 1:n_batches) {
    int n = batch_units[batch];
    int first = units_done + 1;
    vector[n] threshold = 1.0 * segment(natural, first, n);
    vector[n] half_a = 0.5 * segment(natural, n_units + first, n);
    vector[n] half_b = 0.5 * segment(natural, 2 * n_units + first, n);
    vector[n] nondecision = 1.0 * segment(natural, 3 * n_units + first, n);
    vector[n] towards_a = segment(first_response, first, n) .* (half_b - half_a);
    vector[n] minus_winner = towards_a - half_b;
    vector[n] loser = half_a + towards_a;
    vector[n] log_mirror = 4 * threshold .* loser;
    int any_steep = wald_any_steep(log_mirror, batch_steep[batch]);
    vector[n] mirror = wald_mirror(log_mirror);

    real least = sqrt(pi()) * 1e-10;
    vector[n] log_likelihood = 0 * threshold - log(sqrt(pi())) * segment(unit_trials, first, n);
    vector[n] doubled;
    vector[n] excess;
    vector[n] mixture;
    for (node in 1:batch_nodes[batch]) {
      vector[n] elapsed = segment(node_time, nodes_done + 1, n) - nondecision;
      doubled = doubled_and_positive(elapsed);
      vector[n] root_time = sqrt(doubled);
      vector[n] distance = threshold ./ root_time;
      excess = fma(wald_scaled_density(distance, minus_winner, root_time, doubled),
                   wald_doubled_survival(distance, loser, root_time, mirror, any_steep), -least);
      mixture = fma(0.5, excess + abs(excess), least);
      log_likelihood = fma(segment(node_weight, nodes_done + 1, n), log(mixture), log_likelihood);
      #include include/probe_node.stan
      nodes_done += n;
    }
    #include include/add_log_likelihood.stan
    units_done += n;
  }
}
