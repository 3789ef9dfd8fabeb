// How a batch's trials ended. 1: a response at their time. 2: none by then. 3: a response
// between `after` and then. 4: an error between those times.
array[n_batches] int<lower=1, upper=4> batch_kind;
vector[n_units] after;
array[2] real window;
int<lower=0, upper=1> truncated;  // whether trials outside the window were left out

// A lapse's probability of a node's outcome is base + slope * lapse_response, where the program's
// `lapse_response` is the probability that a slow lapse gives the unit's response.
vector[n_nodes] node_lapse_base;
vector[n_nodes] node_lapse_slope;

// A Gauss-Legendre rule on (0, 1), for integrals over time.
int n_points;
array[n_points] real point;
array[n_points] real point_weight;
