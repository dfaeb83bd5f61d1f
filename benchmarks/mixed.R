# The peer's side of mixed.py: Rscript mixed.R FILE FORMULA FAMILY REPEATS
suppressMessages(library(lme4))
given <- commandArgs(trailingOnly = TRUE)
rows <- read.csv(given[1])
formula <- as.formula(given[2])
fit <- function() {
  if (given[3] == "gaussian") lmer(formula, rows, REML = FALSE) else glmer(formula, rows, poisson)
}
model <- fit()
seconds <- min(replicate(as.integer(given[4]), sum(system.time(fit())[1:2])))
cat(seconds, logLik(model), tail(fixef(model), 1), tail(sqrt(diag(as.matrix(vcov(model)))), 1))
