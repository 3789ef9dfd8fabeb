// The first-passage `density` at a positive decision `time`. Each series is good to 1e-7 on its
// side of a quarter of the squared threshold.
vector[n] scaled = time .* inverse_area;
vector[n] inverse = inv(scaled);
vector[n] images = fma(own_size, exp(own_rate .* inverse),
                       fma(nearer_size, exp(nearer_rate .* inverse),
                           farther_size .* exp(farther_rate .* inverse)));
vector[n] fading = exp(-0.5 * square(pi()) * scaled);
vector[n] fourth = square(square(fading));
vector[n] sines = fma(fma(third_sine, square(fourth), first_sine), fading, second_sine .* fourth);
vector[n] late = inv_logit(fma(3000, scaled, -750));
vector[n] density = fma(late, sines, (1 - late) .* images .* inverse .* sqrt(inverse));
if (drift_varies) {
  vector[n] widening = fma(drift_variance, time, 1);
  density = density .* exp(fma(decay, time, tilt) ./ widening) ./ sqrt(widening);
} else {
  density = density .* exp(fma(decay, time, tilt));
}
