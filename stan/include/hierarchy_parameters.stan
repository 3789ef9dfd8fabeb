vector[n_group] group_raw;
vector[n_effects] effects_raw;
vector[probing * n_units * n_parameters] probe;
vector[probing * n_units] probe_weight;
vector[n_probed_nodes] probe_node;
