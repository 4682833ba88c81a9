# Time mstR's randomMST on the JSON job from stdin.
#
#   n, seed     examinees, drawn from N(0, 1)
#   parameters  a row per item, in mstR's column order, with D = 1
#   modules     the items of each module, as rows from 1
#   stages      the stage of each module. Every module leads to all those of the next stage
#   method      the estimator

library(mstR)

job <- read_job()

pool <- do.call(rbind, job$parameters)
modules <- vapply(job$modules, function(items) as.numeric(seq_len(nrow(pool)) %in% items), numeric(nrow(pool)))
transitions <- outer(job$stages, job$stages, function(from, to) as.numeric(to == from + 1))

sit <- function(true_theta) {
  vapply(true_theta, function(theta) {
    sitting <- randomMST(
      trueTheta = theta, itemBank = pool, modules = modules, transMatrix = transitions,
      start = list(fixModule = 1), test = list(method = job$method, moduleSelect = "MFI"),
      final = list(method = job$method)
    )
    c(theta = unname(sitting$thFinal), length = length(sitting$testItems))
  }, numeric(2))
}

set.seed(job$seed)
true_theta <- rnorm(job$n)
invisible(sit(0))
used <- system.time(sittings <- sit(true_theta))
report(used, sittings["theta", ] - true_theta, sittings["length", ])
