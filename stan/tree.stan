// Any multinomial processing tree, given as data; see docs/trees.md. Parameters are probits.
data {
  #include include/hierarchy_data.stan
  #include include/counts_data.stan

  // The factors in use: a parameter in a unit (side 1), or its complement (side -1).
  int n_factors;
  array[n_factors] int factor_index;
  vector[n_factors] factor_side;

  // A branch is a product of factors. Short branches are padded with the last factor, which is 1.
  int n_branches;
  int depth;
  array[depth, n_branches] int branch_factor;
  vector[n_branches] branch_constant;

  // A row's category is a sum of branches, padded with the last branch, which is 0.
  int width;
  array[width, n_rows] int row_branch;
}
transformed data {
  vector[n_factors] slope = -sqrt(0.5) * factor_side;
  vector[n_factors] padding = append_row(rep_vector(0, n_factors - 1), -30);
}
parameters {
  #include include/hierarchy_parameters.stan
}
transformed parameters {
  #include include/hierarchy_transform.stan
}
model {
  #include include/hierarchy_model.stan
  vector[n_factors] factors = 0.5 * erfc(slope .* linear[factor_index] + padding);
  vector[n_branches] branches = branch_constant .* factors[branch_factor[1]];
  for (step in 2:depth) {
    branches = branches .* factors[branch_factor[step]];
  }
  vector[n_rows] probability = branches[row_branch[1]];
  for (step in 2:width) {
    probability = probability + branches[row_branch[step]];
  }
  #include include/add_counts.stan
}
