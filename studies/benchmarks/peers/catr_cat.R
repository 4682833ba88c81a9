# Time catR's randomCAT on the JSON job from stdin.
#
#   n, seed     examinees, drawn from N(0, 1). catR reseeds itself, so their answers differ between runs
#   parameters  a row per item, in catR's column order, with D = 1
#   groups      each item's content area, or null
#   arguments   passed to randomCAT as they are: model, start, test, stop, final, cbControl, min.length, ...
#               With rmax, they go to simulateRespondents, which carries exposure rates between examinees

library(catR)

job <- read_job()

width <- max(lengths(job$parameters))
pool <- t(vapply(job$parameters, function(item) as.numeric(item[seq_len(width)]), numeric(width)))
if (!is.null(job$arguments$cbControl)) pool <- data.frame(pool, Group = job$groups)

sit <- function(true_theta, arguments) {
  arguments$itemBank <- pool
  if (!is.null(arguments$rmax)) {
    arguments$min.length <- NULL
    cohort <- do.call(simulateRespondents, c(list(thetas = true_theta), arguments))
    return(rbind(theta = cohort$estimatedThetas, length = cohort$numberItems))
  }
  vapply(true_theta, function(theta) {
    sitting <- do.call(randomCAT, c(list(trueTheta = theta), arguments))
    c(theta = unname(sitting$thFinal), length = length(sitting$testItems))
  }, numeric(2))
}

set.seed(job$seed)
true_theta <- rnorm(job$n)
# Keep the loading of catR's functions out of the timed call, with a test that is quick whatever the selector.
quick <- list(min.length = 0, test = list(itemSelect = "MFI"), stop = list(rule = "length", thr = 3))
invisible(sit(c(-1, 1), modifyList(job$arguments, quick)))

used <- system.time(sittings <- sit(true_theta, job$arguments))
report(used, sittings["theta", ] - true_theta, sittings["length", ])
