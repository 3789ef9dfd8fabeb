// effects = root * raw, for all members at once.
for (i in 1:D) {
  int first = effects_done + (i - 1) * M + 1;
  real own = root[i, i];
  vector[M] effect = own * segment(effects_raw, first, M);
  for (j in 1:correlation_count[varying_done + i]) {
    real loading = root[i, j];
    effect = effect + loading * segment(effects_raw, effects_done + (j - 1) * M + 1, M);
  }
  effects[first:(first + M - 1)] = effect;
}
hierarchy_density += -0.5 * dot_self(segment(effects_raw, effects_done + 1, D * M));
