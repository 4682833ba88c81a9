# Time catR's randomCAT on the JSON job from stdin.
#
#   n, seed     examinees, drawn from N(0, 1). catR reseeds itself, so their answers differ between runs
#   parameters  a row per item, in catR's column order, with D = 1
#   groups      each item's content area, or null
#   arguments   passed to randomCAT as they are: model, start, test, stop, final, cbControl, min.length, ...

library(catR)

job <- jsonlite::fromJSON(file("stdin"), simplifyMatrix = FALSE, simplifyDataFrame = FALSE)

width <- max(lengths(job$parameters))
pool <- t(vapply(job$parameters, function(item) as.numeric(item[seq_len(width)]), numeric(width)))
if (!is.null(job$arguments$cbControl)) pool <- data.frame(pool, Group = job$groups)

sit <- function(theta) {
  sitting <- do.call(randomCAT, c(list(trueTheta = theta, itemBank = pool), job$arguments))
  c(theta = unname(sitting$thFinal), length = length(sitting$testItems))
}

set.seed(job$seed)
true_theta <- rnorm(job$n)
# Keep the loading of catR's functions out of the timed call.
invisible(sit(0))

used <- system.time(sittings <- vapply(true_theta, sit, numeric(2)))

result <- list(
  cpu_seconds = used[["user.self"]] + used[["sys.self"]],
  rmse = sqrt(mean((sittings["theta", ] - true_theta)^2)),
  mean_length = mean(sittings["length", ])
)
writeLines(jsonlite::toJSON(result, auto_unbox = TRUE, digits = NA))
