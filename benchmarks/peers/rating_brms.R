# brms's Stan program and data for rating UVSD on counts: shared thresholds, correlated effects.
# Usage: Rscript rating_brms.R COUNTS.csv MODEL.stan DATA.json
suppressMessages(library(brms))
paths <- commandArgs(trailingOnly = TRUE)
counts <- read.csv(paths[1])
model <- bf(
  response | weights(count) ~ signal + (signal | p | participant),
  disc ~ 0 + signal + (0 + signal | p | participant),
  family = cumulative("probit")
)
writeLines(stancode(model, data = counts), paths[2])
data <- unclass(standata(model, data = counts))
scalars <- vapply(data, function(value) is.null(dim(value)) && length(value) == 1, logical(1))
data[scalars] <- lapply(data[scalars], jsonlite::unbox)
jsonlite::write_json(data, paths[3], digits = NA)
