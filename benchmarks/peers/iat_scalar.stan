// The model of LaFollette et al. (2026) as a plain loop over trials.
functions {
  real race(real time, real threshold, real winner, real loser) {
    if (time <= 0) {
      return 1e-10;
    }
    real root = sqrt(time);
    real density = threshold / sqrt(2 * pi() * time ^ 3)
                   * exp(-square(threshold - winner * time) / (2 * time));
    real finished = Phi((loser * time - threshold) / root)
                    + exp(2 * loser * threshold) * Phi(-(loser * time + threshold) / root);
    return fmax(density * (1 - finished), 1e-10);
  }
}
data {
  int n_trials;
  int n_people;
  array[n_trials] int person;  // 0 for those scored at the group's means
  array[n_trials] int block;
  array[n_trials] int response;
  vector[n_trials] rt;
}
parameters {
  // Threshold, the two drifts and non-decision time, by block.
  array[4, 4] real<lower=0> location;
  array[4, 4] real<lower=0> spread;
  array[n_people, 4, 4] real<lower=0> own;
}
model {
  array[4] real prior_mean = {0.5, 2, 2, 0.5};
  array[4] real prior_sd = {1, 1, 1, 0.5};
  for (b in 1:4) {
    for (k in 1:4) {
      location[b, k] ~ normal(prior_mean[k], prior_sd[k]);
      spread[b, k] ~ gamma(1, 1);
      for (p in 1:n_people) {
        own[p, b, k] ~ normal(location[b, k], spread[b, k]) T[0, ];
      }
    }
  }
  for (i in 1:n_trials) {
    array[4] real at = person[i] ? own[person[i], block[i]] : location[block[i]];
    target += log(race(rt[i] - at[4], at[1], at[1 + response[i]], at[4 - response[i]]));
  }
}
