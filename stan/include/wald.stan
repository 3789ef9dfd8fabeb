// The first passage of a unit-noise diffusion with drift v > 0 through a threshold b, at time t.
// The arguments spare a loop over times all the work they can: half_drift = v / 2,
// doubled = 2t, root_time = sqrt(2t), distance = b / sqrt(2t), log_mirror = 2 v b.
// Pass variables only: stanc inlines an argument's expression at each of its uses.

/** Twice a time, or a trace of time where it is negative. */
vector doubled_and_positive(vector time) {
  return fma(1 + 1e-12, abs(time), time);
}

/** The density, times sqrt(pi) / 2. */
vector wald_scaled_density(vector distance, vector minus_half_drift, vector root_time,
                           vector doubled) {
  return distance ./ doubled .* exp(-square(fma(minus_half_drift, root_time, distance)));
}

/**
 * Return whether any 2 v b exceeds 200, beyond which its exponential is not safe to use.
 * @param is_checked Data. With 0 the result is the constant 0, which spares stanli a branch on
 *   parameters at every node, and the survival function omits a term of under 0.02 where steep.
 */
int wald_any_steep(vector log_mirror, int is_checked) {
  int any_steep = 0;
  if (is_checked) {
    vector[rows(log_mirror)] excess = log_mirror - 200;
    any_steep = sum(excess + abs(excess)) > 0;
  }
  return any_steep;
}

/** -exp(2 v b), or exactly 0 where that is steep. */
vector wald_mirror(vector log_mirror) {
  vector[rows(log_mirror)] room = 200 - log_mirror;
  vector[rows(log_mirror)] gentle = 1 - (abs(room) - room) ./ (2 * abs(room) + 1e-100);
  return -gentle .* exp(gentle .* log_mirror);
}

/** Twice the survival function. */
vector wald_doubled_survival(vector distance, vector half_drift, vector root_time, vector mirror,
                             int any_steep) {
  vector[rows(distance)] beyond = fma(half_drift, root_time, distance);
  vector[rows(distance)] behind = fma(-2, distance, beyond);
  vector[rows(distance)] survival = fma(mirror, erfc(beyond), erfc(behind));
  if (any_steep) {
    // A huge exponential times a tiny tail, by erfc's continued fraction; beyond is over 14 here.
    vector[rows(distance)] fraction = beyond + 3 ./ beyond;
    for (depth in 1:5) {
      fraction = beyond + 0.5 * (6 - depth) ./ fraction;
    }
    vector[rows(distance)] steep = exp(1000 * mirror);
    survival = survival - steep .* exp(-square(behind)) ./ (sqrt(pi()) * fraction);
  }
  return survival;
}
