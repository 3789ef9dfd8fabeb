// Weighted times. Units come in batches that have one number of nodes each; within a batch the
// times run over its units, node by node. Unit weights give the exact likelihood.
int n_batches;
array[n_batches] int batch_units;
array[n_batches] int batch_nodes;
array[n_batches] int<lower=0, upper=2> batch_edges;  // of the time window that count; 1: the late
array[n_batches] int<lower=0, upper=1> batch_steep;  // whether to allow for steep accumulators
int n_nodes;
vector[n_nodes] node_time;
vector[n_nodes] node_weight;
vector[n_units] unit_trials;
