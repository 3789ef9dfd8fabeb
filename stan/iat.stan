// The IAT as a race of two Wald accumulators, mixed with a uniform lapse; see docs/iat.md.
functions {
  #include include/wald.stan
}
data {
  #include include/hierarchy_data.stan
  #include include/nodes_data.stan
  vector[n_units] response_sign;  // 1 or -1; 0 where the response is not known
  array[2] real window;
}
parameters {
  #include include/hierarchy_parameters.stan
}
transformed parameters {
  #include include/hierarchy_transform.stan
}
model {
  #include include/hierarchy_model.stan
  int units_done = 0;
  int nodes_done = 0;
  for (batch in 1:n_batches) {
    int n = batch_units[batch];
    int first = units_done + 1;
    vector[n] threshold = exp(segment(linear, first, n));
    vector[n] drift = exp(segment(linear, n_units + first, n));
    vector[n] nondecision = 0.03 * log1p_exp(inv(0.03) * segment(linear, 2 * n_units + first, n));
    vector[n] asymmetry = segment(linear, 3 * n_units + first, n)
                          .* segment(response_sign, first, n);
    vector[n] lapse_odds = exp(segment(linear, 4 * n_units + first, n));

    // Half of each accumulator's drift. The two drifts average to `drift`.
    vector[n] winner = drift ./ (1 + exp(-asymmetry));
    vector[n] loser = drift - winner;
    vector[n] minus_winner = -winner;
    vector[n] log_mirror = 4 * threshold .* loser;
    int any_steep = wald_any_steep(log_mirror, batch_steep[batch]);
    vector[n] mirror = wald_mirror(log_mirror);

    // A trial's likelihood is scale * (race + lapse), so that the loop below is spared a product.
    vector[n] lapse = lapse_odds * (sqrt(pi()) / (2 * (window[2] - window[1])));
    vector[n] inverse_scale = sqrt(pi()) * (1 + lapse_odds);
    if (batch_edges[batch]) {
      vector[n] log_winner_mirror = 4 * threshold .* winner;
      int any_winner_steep = wald_any_steep(log_winner_mirror, batch_steep[batch]);
      vector[n] winner_mirror = wald_mirror(log_winner_mirror);
      vector[n] inside = 0 * threshold + (2 - batch_edges[batch] + 1e-12);
      for (edge in (3 - batch_edges[batch]):2) {
        vector[n] elapsed = window[edge] - nondecision;
        vector[n] root_time = sqrt(doubled_and_positive(elapsed));
        vector[n] distance = threshold ./ root_time;
        vector[n] one = wald_doubled_survival(distance, loser, root_time, mirror, any_steep);
        vector[n] other = wald_doubled_survival(distance, winner, root_time, winner_mirror,
                                                any_winner_steep);
        inside = inside + 0.25 * (3 - 2 * edge) * (one .* other);
      }
      lapse = lapse .* inside;
      inverse_scale = inverse_scale .* inside;
    }

    vector[n] log_likelihood = -segment(unit_trials, first, n) .* log(inverse_scale);
    vector[n] doubled;  // declared in the loop, these two would be filled with NaN each time
    vector[n] mixture;
    for (node in 1:batch_nodes[batch]) {
      vector[n] elapsed = segment(node_time, nodes_done + 1, n) - nondecision;
      doubled = doubled_and_positive(elapsed);
      vector[n] root_time = sqrt(doubled);
      vector[n] distance = threshold ./ root_time;
      mixture = fma(wald_scaled_density(distance, minus_winner, root_time, doubled),
                    wald_doubled_survival(distance, loser, root_time, mirror, any_steep), lapse);
      log_likelihood = fma(segment(node_weight, nodes_done + 1, n), log(mixture), log_likelihood);
      #include include/probe_node.stan
      nodes_done += n;
    }
    #include include/add_log_likelihood.stan
    units_done += n;
  }
}
