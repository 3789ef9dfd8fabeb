// Makes the gradient hold the log of each node's `mixture`, which is its log-likelihood less a
// term that its whole unit shares.
if (n_probed_nodes) {
  target += dot_product(segment(probe_node, nodes_done + 1, n), log(mixture));
}
