// Adds the rows' counts, given the `probability` of each row's category.
vector[n_rows] log_probability = log(probability + 1e-300);
if (probing) {
  target += dot_product(row_count .* probe_weight[row_unit], log_probability);
} else {
  target += dot_product(row_count, log_probability);
}
