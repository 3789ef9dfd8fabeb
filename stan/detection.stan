// Signal detection for yes/no responses and ratings; see docs/detection.md.
// Parameters: mean, log SD, criterion, the log spacings between criteria, then the mixture's.
functions {
  /**
   * The chance of evidence between two bounds, given their midpoint and half their distance.
   * Both tails are folded onto the lower one, where small probabilities keep their precision.
   */
  vector between(vector midpoint, vector half_width, int logistic) {
    vector[rows(midpoint)] away = abs(midpoint);
    vector[rows(midpoint)] chance;
    if (logistic) {
      chance = inv_logit(half_width - away) - inv_logit(-(half_width + away));
    } else {
      chance = 0.5 * (erfc(sqrt(0.5) * (away - half_width)) - erfc(sqrt(0.5) * (away + half_width)));
    }
    return chance;
  }
}
data {
  #include include/hierarchy_data.stan
  #include include/counts_data.stan
  int<lower=2> n_ratings;
  int<lower=1, upper=n_ratings - 1> central;  // the criterion between "no" and "yes"
  int<lower=0, upper=1> logistic;
  array[n_rows] int<lower=1, upper=n_ratings> rating;
  vector[n_rows] signal;
}
transformed data {
  int n_mixing = n_parameters - (n_ratings + 1);  // 1: dual-process; 2: mixture
  array[n_rows] int below;
  array[n_rows] int above;
  vector[n_rows] top;
  for (row in 1:n_rows) {
    below[row] = (rating[row] - 1) * n_units + row_unit[row];
    above[row] = below[row] + n_units;
    top[row] = rating[row] == n_ratings;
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

  // The bounds of the ratings, unit by unit; the outer two stand for infinity.
  vector[(n_ratings + 1) * n_units] bounds;
  vector[n_units] criterion = 1.0 * segment(linear, 2 * n_units + 1, n_units);
  bounds[(central * n_units + 1):((central + 1) * n_units)] = criterion;
  for (side in 0:1) {
    int direction = 2 * side - 1;
    int steps = side ? n_ratings - central : central;
    vector[n_units] bound = 1.0 * criterion;
    for (step in 1:steps) {
      int k = central + direction * step;
      if (step < steps) {
        bound = bound + direction * exp(segment(linear, (k - side + 2) * n_units + 1, n_units));
      } else {
        bound = bound + direction * 1e4;
      }
      bounds[(k * n_units + 1):((k + 1) * n_units)] = bound;
    }
  }

  vector[n_rows] low = bounds[below];
  vector[n_rows] half_width = 0.5 * (bounds[above] - low);
  vector[n_rows] midpoint = low + half_width;
  vector[n_rows] location = signal .* linear[row_unit];
  vector[n_units] log_sd = 1.0 * segment(linear, n_units + 1, n_units);
  vector[n_rows] precision = exp(-signal .* log_sd[row_unit]);
  vector[n_rows] scaled_midpoint = (midpoint - location) .* precision;
  vector[n_rows] scaled_width = half_width .* precision;
  vector[n_rows] probability = between(scaled_midpoint, scaled_width, logistic);

  if (n_mixing > 0) {
    int first = (n_ratings + 1) * n_units + 1;
    vector[n_mixing * n_units] mixing = 0.5 * erfc(-sqrt(0.5) * segment(linear, first, n_mixing * n_units));
    vector[n_rows] share = signal .* mixing[row_unit];
    if (n_mixing == 1) {
      probability = probability + share .* (top - probability);
    } else {
      vector[n_units] kept = 1.0 * segment(mixing, n_units + 1, n_units);
      scaled_midpoint = (midpoint - location .* kept[row_unit]) .* precision;
      vector[n_rows] unattended = between(scaled_midpoint, scaled_width, logistic);
      probability = unattended + share .* (probability - unattended);
    }
  }
  #include include/add_counts.stan
}
