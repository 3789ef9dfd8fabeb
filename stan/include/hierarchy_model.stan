// Gives the family `linear`: each parameter's value in each unit, on the link scale.
target += hierarchy_density;
vector[n_parameters * n_units] linear;
{
  int fixed_done = 0;
  for (k in 1:n_parameters) {
    int from = fixed_done + 1;
    fixed_done += fixed_count[k];
    vector[n_units] value = offsets[k] + fixed_design[ : , from:fixed_done] * fixed[from:fixed_done];
    for (v in 1:n_varying) {
      if (varying_parameter[v] == k) {
        value = fma(varying_design[v], effects[effect_index[v]], value);
      }
    }
    linear[((k - 1) * n_units + 1):(k * n_units)] = value;
  }
  if (probing) {
    linear = linear + probe;
  }
}
