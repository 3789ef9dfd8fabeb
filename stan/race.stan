// Racing diffusion with errors; see docs/times.md. The first accumulator is the one that won, or
// for a corrected error the one that should have. The third parameter is non-decision time and
// the last the lapse's log odds.
functions {
  #include include/wald.stan
}
data {
  #include include/hierarchy_data.stan
  #include include/nodes_data.stan
  #include include/endings_data.stan

  // Each accumulator has three sums of weighted parameters: its log threshold, the log of one
  // factor of its drift, and the other factor, which may be negative and is 1 if it has no terms.
  int<lower=2> n_accumulators;
  int n_terms;
  array[n_terms] int term_sum;
  array[n_terms] int term_parameter;
  matrix[n_units, n_terms] term_weights;
}
transformed data {
  vector[n_units * n_terms] term_weight = to_vector(term_weights);
  vector[n_units * n_accumulators] no_factor = rep_vector(1, n_units * n_accumulators);
  for (j in 1:n_terms) {
    if (term_sum[j] % 3 == 0) {
      int last = term_sum[j] %/% 3 * n_units;
      no_factor[(last - n_units + 1):last] -= term_weights[ : , j];
    }
  }
}
parameters {
  #include include/hierarchy_parameters.stan
}
transformed parameters {
  #include include/hierarchy_transform.stan
}
model {
  #include include/hierarchy_model.stan
  int K = n_accumulators;
  int units_done = 0;
  int nodes_done = 0;
  for (batch in 1:n_batches) {
    int n = batch_units[batch];
    int first = units_done + 1;
    int edges = truncated * batch_edges[batch];
    vector[n] nondecision = 0.03 * log1p_exp(inv(0.03) * segment(linear, 2 * n_units + first, n));
    vector[n] nothing = 0 * nondecision;

    array[K] vector[n] thresholds;
    array[K] vector[n] half_drifts;
    array[K] vector[n] minus_half_drifts;
    array[K] vector[n] mirrors;
    array[K] int steep;
    vector[n] haste = nothing + 0.1;  // one over a typical decision time
    for (k in 1:K) {
      vector[n] log_threshold = 1.0 * nothing;
      vector[n] log_drift = 1.0 * nothing;
      vector[n] signed_factor = nothing + segment(no_factor, (k - 1) * n_units + first, n);
      for (j in 1:n_terms) {
        int at = (term_parameter[j] - 1) * n_units + first;
        int from = (j - 1) * n_units + first;
        if (term_sum[j] == 3 * k - 2) {
          log_threshold = fma(segment(term_weight, from, n), segment(linear, at, n), log_threshold);
        } else if (term_sum[j] == 3 * k - 1) {
          log_drift = fma(segment(term_weight, from, n), segment(linear, at, n), log_drift);
        } else if (term_sum[j] == 3 * k) {
          signed_factor = fma(segment(term_weight, from, n), segment(linear, at, n), signed_factor);
        }
      }
      vector[n] threshold = exp(log_threshold);
      vector[n] drift = signed_factor .* exp(log_drift);
      vector[n] log_mirror = 2 * threshold .* drift;
      thresholds[k] = threshold;
      half_drifts[k] = 0.5 * drift;
      minus_half_drifts[k] = -0.5 * drift;
      mirrors[k] = wald_mirror(log_mirror);
      steep[k] = wald_any_steep(log_mirror, batch_steep[batch]);
      haste = haste + (sqrt(square(drift) + 1) + inv(threshold)) ./ (K * threshold);
    }

    // A slow lapse favours the accumulator that leads at the typical time, in units of the noise.
    vector[n] root_haste = sqrt(haste);
    vector[n] rival_odds = 1.0 * nothing;
    for (k in 2:K) {
      vector[n] drift_lead = 2 * (nothing + half_drifts[k] - half_drifts[1]);
      vector[n] threshold_gap = nothing + thresholds[k] - thresholds[1];
      rival_odds = rival_odds + exp(1.3 * (drift_lead ./ root_haste - threshold_gap .* root_haste));
    }
    vector[n] lapse_response = inv(1 + rival_odds);

    // Nodes -1 and 0 are the window's edges.
    vector[n] inside = nothing + (edges < 2) + 1e-12;
    array[batch_nodes[batch]] vector[n] chance;
    vector[n] elapsed;
    vector[n] doubled;
    vector[n] factor;
    vector[n] product;
    vector[n] total;
    vector[n] early;
    vector[n] later;
    vector[n] stretch;
    for (node in (1 - edges):batch_nodes[batch]) {
      int kind = node < 1 ? 2 : batch_kind[batch];
      if (node < 1) {
        elapsed = window[node + 2] - nondecision;
      } else {
        elapsed = segment(node_time, nodes_done + (node - 1) * n + 1, n) - nondecision;
      }
      doubled = doubled_and_positive(elapsed);
      if (kind > 2) {  // integrate over x = t / (t + the typical time), from `early` to `later`
        later = doubled .* haste ./ fma(doubled, haste, 2);
        elapsed = segment(after, first, n) - nondecision;
        doubled = doubled_and_positive(elapsed);
        early = doubled .* haste ./ fma(doubled, haste, 2);
      }
      total = nothing;
      for (q in 1:(kind > 2 ? n_points : 1)) {
        if (kind > 2) {
          vector[n] x = (1 - point[q]) * early + point[q] * later;
          stretch = inv((1 - x) .* haste);
          doubled = 2 * x .* stretch;
          stretch = point_weight[q] * stretch .* (later - early) ./ (1 - x);
        }
        vector[n] root_time = sqrt(doubled);
        for (winner in (kind == 4 ? 2 : kind != 2):(kind == 4 ? K : kind != 2)) {
          for (k in 1:K) {
            vector[n] distance = thresholds[k] ./ root_time;
            if (k == winner) {
              factor = wald_scaled_density(distance, minus_half_drifts[k], root_time, doubled);
            } else {
              vector[n] mirror = nothing + mirrors[k];  // keeps it struct-of-arrays
              factor = wald_doubled_survival(distance, half_drifts[k], root_time, mirror, steep[k]);
            }
            if (k == 1) {
              product = factor;
            } else {
              product = product .* factor;
            }
          }
          if (kind > 2) {
            product = product .* stretch;
          }
          total = fma(0.5 ^ K * (kind == 2 ? 1 : 4 / sqrt(pi())), product, total);
        }
      }
      if (node < 1) {
        inside = inside - (2 * node + 1) * total;
      } else {
        chance[node] = total;
      }
    }
    #include include/add_endings.stan
  }
}
