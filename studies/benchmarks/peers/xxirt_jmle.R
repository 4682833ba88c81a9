# Time xxIRT's joint estimation of the 3PL, with its default priors, on the JSON job from stdin.
#
#   scores  a row per examinee
#   theta   their true abilities

library(xxIRT)

job <- read_job()
scores <- do.call(rbind, job$scores)
used <- system.time(fit <- model_3pl_estimate_jmle(scores))
report(used, fit$t - job$theta, ncol(scores))
