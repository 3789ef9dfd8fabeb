// The Ratcliff diffusion model with unit noise; see docs/times.md. Parameters: threshold, drift,
// non-decision time, start, the drift's SD, the ranges of start and non-decision time, and lapse.
functions {
  /** The value, or a trace of it where it is negative. */
  vector above_zero(vector value) {
    return 0.5 * fma(1 + 1e-12, abs(value), value);
  }
}
data {
  #include include/hierarchy_data.stan
  #include include/nodes_data.stan
  #include include/endings_data.stan
  vector[n_units] boundary;  // 1 for the upper, -1 for the lower
  int<lower=0, upper=1> drift_varies;
  int<lower=0, upper=1> start_varies;
  int<lower=0, upper=1> nondecision_varies;

  // A Gauss-Legendre rule on (-1/2, 1/2), for the two ranges.
  int n_shifts;
  array[n_shifts] real shift_by;
  array[n_shifts] real shift_weight;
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
    int normalised = truncated && batch_edges[batch];
    vector[n] threshold = exp(segment(linear, first, n));
    vector[n] drift = segment(linear, n_units + first, n) .* segment(boundary, first, n);
    vector[n] nondecision = 0.03 * log1p_exp(inv(0.03) * segment(linear, 2 * n_units + first, n));
    vector[n] start = segment(linear, 3 * n_units + first, n) .* segment(boundary, first, n);
    vector[n] drift_variance = exp(2 * segment(linear, 4 * n_units + first, n));
    vector[n] start_range = exp(segment(linear, 5 * n_units + first, n)) ./ threshold;
    vector[n] nondecision_range = exp(segment(linear, 6 * n_units + first, n));
    vector[n] inverse_area = inv(square(threshold));
    vector[n] haste = 6 * inverse_area + sqrt(inverse_area .* (square(drift) + 1));
    vector[n] nothing = 0 * threshold;

    // The probability of this boundary: exact for a central start and no variability, or no drift.
    vector[n] lapse_response = inv_logit(
      drift .* inv_sqrt(fma(pi() / 8, drift_variance, inverse_area)) + start);

    // Node 0 is the whole window.
    vector[n] inside = nothing + (1 - normalised + 1e-12);
    array[batch_nodes[batch]] vector[n] chance;
    for (node in 1:batch_nodes[batch]) {
      chance[node] = nothing;
    }
    vector[n] share;
    vector[n] early;
    vector[n] later;
    vector[n] time;
    vector[n] stretch;
    vector[n] total;
    for (side in 1:(1 + (normalised || batch_kind[batch] == 2))) {
      vector[n] towards = (3 - 2 * side) * drift;
      for (i in 1:(start_varies ? n_shifts : 1)) {
        real start_weight = start_varies ? shift_weight[i] : 1;
        share = inv_logit((2 * side - 3) * start);
        if (start_varies) {  // a start beyond a boundary is put just inside it
          share = share + shift_by[i] * start_range;
          share = 0.5 * (abs(share - 1e-3) - abs(share - (1 - 1e-3)) + 1);
        }
        #include include/wiener_terms.stan

        for (node in (1 - normalised):(batch_nodes[batch] * (side == 1 || batch_kind[batch] == 2))) {
          int kind = node == 0 ? 0 : batch_kind[batch];
          int integrated = kind != 1 || nondecision_varies;
          int shifted = kind != 1 && nondecision_varies;
          int at = nodes_done + (node - 1) * n + 1;
          total = nothing;
          for (j in 1:(shifted ? n_shifts : 1)) {
            if (integrated) {
              // Over x = t / (t + a typical time), from `early` to `later`.
              vector[n] delay = nondecision + (shifted * shift_by[j]) * nondecision_range;
              if (kind == 0) {
                early = window[1] - delay;
                later = window[2] - delay;
              } else if (kind == 1) {
                early = segment(node_time, at, n) - delay - 0.5 * nondecision_range;
                later = early + nondecision_range;
              } else if (kind == 2) {
                early = segment(node_time, at, n) - delay;
                later = nothing + 1e6;
              } else {
                early = segment(after, first, n) - delay;
                later = segment(node_time, at, n) - delay;
              }
              early = above_zero(early);
              later = above_zero(later);
              early = early .* haste ./ fma(early, haste, 1);
              later = later .* haste ./ fma(later, haste, 1);
            } else {
              time = segment(node_time, at, n) - nondecision;
              time = above_zero(time);
            }
            for (q in 1:(integrated ? n_points : 1)) {
              if (integrated) {
                vector[n] x = (1 - point[q]) * early + point[q] * later;
                stretch = inv((1 - x) .* haste);
                time = x .* stretch;
                stretch = stretch .* (later - early) ./ (1 - x);
              }
              #include include/wiener_density.stan
              if (integrated) {
                total = fma((shifted ? shift_weight[j] : 1) * point_weight[q], density .* stretch,
                            total);
              } else {
                total = density;
              }
            }
          }
          if (kind == 1 && nondecision_varies) {
            total = total ./ nondecision_range;
          }
          if (node == 0) {
            inside = inside + total;
          } else {
            chance[node] = total + chance[node];
          }
        }
      }
    }
    #include include/add_endings.stan
  }
}
