// What the density at one boundary needs, apart from time. The start is `share` of the threshold
// away from it, and the drift `towards` it. Images serve short times and sines long ones.
vector[n] nearer = share - 2;
vector[n] farther = share + 2;
vector[n] image_scale = start_weight / sqrt(2 * pi()) * inverse_area;
vector[n] own_size = image_scale .* share;
vector[n] nearer_size = image_scale .* nearer;
vector[n] farther_size = image_scale .* farther;
vector[n] own_rate = -0.5 * square(share);
vector[n] nearer_rate = -0.5 * square(nearer);
vector[n] farther_rate = -0.5 * square(farther);

vector[n] doubled_cosine = 2 * cos(pi() * share);
vector[n] first_sine = (start_weight * pi()) * sin(pi() * share) .* inverse_area;
vector[n] second_sine = 2 * first_sine .* doubled_cosine;
vector[n] third_sine = 3 * first_sine .* (square(doubled_cosine) - 1);

vector[n] way = share .* threshold;
vector[n] tilt = way .* fma(0.5 * drift_variance, way, towards);
vector[n] decay = -0.5 * square(towards);
