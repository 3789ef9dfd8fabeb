// With guessed precision H and population precision Q, let R R' = H + Q and set
// effects = R'^-1 (R^-1 shift + raw). Each vector runs over the members.
matrix[D, D] Q = crossprod(mdivide_left_tri_low(root, identity_matrix(D)));
vector[M] zero = 0 * segment(effects_raw, effects_done + 1, M);  // keeps sums struct-of-arrays
array[D, D] vector[M] minus_R;
array[D] vector[M] inverse_diagonal;
array[D] vector[M] solved;
for (j in 1:D) {
  array[j] vector[M] R_row;
  for (k in 1:j) {
    real q = Q[j, k];
    vector[M] entry = zero + segment(guess_precision, guess_done + 1, M) + q;
    guess_done += M;
    for (m in 1:(k - 1)) {
      entry = fma(R_row[m], minus_R[k, m], entry);
    }
    if (k < j) {
      R_row[k] = entry .* inverse_diagonal[k];
      minus_R[j, k] = -(entry .* inverse_diagonal[k]);
    } else {
      inverse_diagonal[j] = inv_sqrt(entry);
      hierarchy_density += -0.5 * sum(log(entry));
    }
  }
  vector[M] forward = zero + segment(shift, effects_done + (j - 1) * M + 1, M);
  for (k in 1:(j - 1)) {
    forward = fma(minus_R[j, k], solved[k], forward);
  }
  solved[j] = forward .* inverse_diagonal[j];
}
for (back in 1:D) {
  int j = D + 1 - back;
  vector[M] effect = solved[j] + segment(effects_raw, effects_done + (j - 1) * M + 1, M);
  for (k in (j + 1):D) {
    effect = fma(minus_R[k, j], solved[k], effect);
  }
  solved[j] = effect .* inverse_diagonal[j];
}

// Each bend pushes the effects by a hyperbola of their position along its axis.
for (bend in 1:n_bends) {
  vector[M] along = zero + segment(bend_start, (bend - 1) * M + 1, M);
  for (j in 1:D) {
    along = fma(bend_axis[bend, j], solved[j], along);
  }
  vector[M] hyperbola = sqrt(fma(along, along, bend_shape[1]));
  vector[M] height = hyperbola - bend_shape[2];
  for (j in 1:D) {
    solved[j] = fma(bend_push[bend, j], height, solved[j]);
  }
  hierarchy_density += sum(log(fma(bend_skew[bend], along ./ hyperbola, 1)));
}

for (j in 1:D) {
  int first = effects_done + (j - 1) * M + 1;
  vector[M] effect = zero + solved[j];
  effects[first:(first + M - 1)] = effect;
  for (k in j:D) {
    real q = Q[j, k];
    hierarchy_density += (0.5 * (k == j) - 1) * q * dot_product(solved[k], effect);
  }
}
hierarchy_density += -M * sum(log(diagonal(root)));
