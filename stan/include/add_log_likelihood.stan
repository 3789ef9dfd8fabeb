// Adds `log_likelihood`, which belongs to the `n` units from `first` on.
if (probing) {
  target += dot_product(segment(probe_weight, first, n), log_likelihood);
} else {
  target += sum(log_likelihood);
}
