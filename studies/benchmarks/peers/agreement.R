# catR's and xxIRT's values for given items, abilities and answers, at their default settings.

job <- read_job()
items <- do.call(rbind, job$items)
answers <- do.call(rbind, job$answers)
by_row <- function(value) apply(answers, 1, value)
model <- job$model

catr <- function(method) by_row(function(x) catR::thetaEst(items, x, model = model, D = job$D, method = method))
information <- sapply(job$theta, function(theta) sum(catR::Ii(theta, items, model = model, D = job$D)$Ii))
result <- list(catR = list(information = information, eap = catr("EAP"), map = catr("BM")))

if (is.null(model)) {
  parameters <- list(a = items[, 1], b = items[, 2], c = items[, 3], D = job$D)
  family <- "3pl"
} else if (model == "GPCM") {
  b <- rowMeans(items[, -1])
  parameters <- list(a = items[, 1], b = b, d = cbind(0, b - items[, -1]), D = job$D)
  family <- "gpcm"
} else {
  parameters <- list(a = items[, 1], b = items[, -1], D = job$D)
  family <- "grm"
}
xxirt <- function(name, first, ...) {
  do.call(getFromNamespace(paste0("model_", family, "_", name), "xxIRT"), c(list(first), parameters, list(...)))
}
set.seed(1)
result$xxIRT <- list(
  information = rowSums(xxirt("info", job$theta)),
  eap = xxirt("eap_scoring", answers)$t,
  map = xxirt("map_scoring", answers, prior = c(0, 1))$t
)
writeLines(c("", jsonlite::toJSON(result, digits = NA)))
