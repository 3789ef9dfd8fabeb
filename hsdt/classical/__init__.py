"""Measures, tests and maximum likelihood for counts. Nothing here needs a compiler."""
