# Time eRm's partial credit model and its Wald tests, on the JSON job from stdin.
#
#   file  a CSV with the id, the group and then the items

library(eRm)

ratings <- read.csv(read_job()$file)
used <- system.time({
  fit <- PCM(ratings[, -(1:2)])
  Waldtest(fit, splitcr = ratings[[2]])
})
report_fit(used, fit$loglik)
