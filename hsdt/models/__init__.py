"""One module per family: parameters, priors, Stan data and simulator."""
