# Time TAM's many-facet model with item by group interactions and its default grid, on the JSON job from stdin.
#
#   file  a CSV with the id, the group and then the items

suppressMessages(library(TAM))

ratings <- read.csv(read_job()$file)
fit_once <- function() {
  tam.mml.mfr(
    ratings[, -(1:2)], facets = data.frame(language = ratings[[2]]), pid = ratings[[1]],
    formulaA = ~ item + language + item:step + item * language, constraint = "items", verbose = FALSE
  )
}
# The first call also loads code.
fit <- fit_once()
used <- system.time(fit_once())
report_fit(used, -fit$deviance / 2)
