// Adds a batch's nodes, given the `chance` of each without lapses, that of the window (`inside`),
// and `lapse_response`.
vector[n] lapse_odds = exp(segment(linear, (n_parameters - 1) * n_units + first, n));
vector[n] lapse = lapse_odds .* inside;
vector[n] slow_lapse = lapse .* lapse_response;
vector[n] log_likelihood = -segment(unit_trials, first, n) .* log(inside + lapse);
for (node in 1:batch_nodes[batch]) {
  vector[n] mixture = fma(segment(node_lapse_base, nodes_done + 1, n), lapse,
                          fma(segment(node_lapse_slope, nodes_done + 1, n), slow_lapse,
                              chance[node])) + 1e-300;
  log_likelihood = fma(segment(node_weight, nodes_done + 1, n), log(mixture), log_likelihood);
  #include probe_node.stan
  nodes_done += n;
}
#include add_log_likelihood.stan
units_done += n;
