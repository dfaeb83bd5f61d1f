# Regenerates msm.json from msm's own data sets. Run in this folder: Rscript make_msm.R
library(msm)

start <- function(J, from, to, q) replace(matrix(0, J, J), cbind(from, to), q)
Qcav <- start(4, c(1, 1, 2, 2, 2, 3, 3), c(2, 4, 1, 3, 4, 2, 4), c(.128, .0425, .225, .343, .04, .131, .306))
Qmisc <- start(4, c(1, 1, 2, 2, 3), c(2, 4, 3, 4, 4), c(.09, .041, .259, .033, .308))
Emisc <- start(4, c(1, 2, 2, 3), c(2, 1, 3, 2), c(.027, .175, .063, .115))
Qbos <- start(5, c(1, 1, 2, 2, 3, 3, 4), c(2, 5, 3, 5, 4, 5, 5), .02)
Qpsor <- start(4, 1:3, 2:4, 0.1)
# Every other patient's times are taken as exact, and the rest's as visits.
bos$obstype <- ifelse(as.numeric(as.character(bos$ptnum)) %% 2 == 0, 2, ifelse(bos$state == 5, 3, 1))
# Without the first row, which is always state 1, there is a first state to estimate.
later <- subset(cav, firstobs == 0 & PTNUM %in% PTNUM[firstobs == 0 & state < 4])
later <- subset(later, PTNUM %in% PTNUM[duplicated(PTNUM)])

calls <- list(
  exact = quote(msm(state ~ time, ptnum, bos, qmatrix = Qbos, exacttimes = TRUE)),
  exact_by_row = quote(msm(state ~ time, ptnum, bos, qmatrix = Qbos, obstype = obstype)),
  cav = quote(msm(state ~ years, PTNUM, cav, qmatrix = Qcav, deathexact = 4)),
  piecewise = quote(msm(state ~ years, PTNUM, cav, qmatrix = Qcav, deathexact = 4, pci = 5)),
  age_held = quote(msm(state ~ years, PTNUM, cav, qmatrix = Qcav, deathexact = 4,
                       covariates = list("1-4" = ~ I(age / 10)))),
  psor = quote(msm(state ~ months, ptnum, psor, qmatrix = Qpsor)),
  equal = quote(msm(state ~ months, ptnum, psor, qmatrix = Qpsor, qconstraint = c(1, 2, 2))),
  fixed = quote(msm(state ~ months, ptnum, psor, qmatrix = Qpsor, fixedpars = 2)),
  misread_by = quote(msm(state ~ years, PTNUM, cav, qmatrix = Qmisc, ematrix = Emisc, deathexact = 4,
                         obstrue = firstobs, misccovariates = ~ I(dage / 10))),
  misread_fixed = quote(msm(state ~ years, PTNUM, cav, qmatrix = Qmisc, ematrix = Emisc, deathexact = 4,
                            obstrue = firstobs, fixedpars = 6)),
  first_by = quote(msm(state ~ years, PTNUM, later, qmatrix = Qmisc, ematrix = Emisc, deathexact = 4,
                       initprobs = c(.85, .1, .05, 0), est.initprobs = TRUE, initcovariates = ~ I(dage / 10))))

plain <- function(x) unname(unclass(as.matrix(x)))
interval <- function(x) lapply(list(estimate = x$estimates, lower = x$L, upper = x$U), plain)
fits <- out <- list()
for (name in names(calls)) {
  call <- calls[[name]]
  if (name == "first_by") call[c("opt.method", "gradtol")] <- list("nlm", 1e-9)  # BFGS stalls here
  else call$control <- list(reltol = 1e-14, maxit = 1000, fnscale = 100)
  m <- fits[[name]] <- eval(call)
  stopifnot(if (name == "first_by") m$opt$code <= 2 else m$opt$convergence == 0)
  r <- list(call = paste(trimws(deparse(calls[[name]])), collapse = " "), minus2loglik = m$minus2loglik,
            free_parameters = length(m$opt$par), intensity = interval(qmatrix.msm(m, 0)))
  if (m$qcmodel$ncovs > 0) r$hazard_ratio <- plain(hazard.msm(m)[[1]])
  if (m$emodel$misc) r$misclassification <- plain(ematrix.msm(m, 0, ci = "none"))
  if (name == "misread_by") r$odds_ratio <- plain(odds.msm(m)[[1]])
  if (name == "first_by") r$first_by <- plain(m$hmodel$icoveffect)
  if (name == "exact") r$sojourn <- plain(sojourn.msm(m)[, c(1, 3, 4)])
  if (name == "piecewise") r$total_in_10 <- sapply(1:4, function(s) sum(sapply(c(0, 5), function(from)
    integrate(Vectorize(function(t) pmatrix.msm(m, t)[1, s]), from, from + 5)$value)))
  if (name == "cav") {
    r$total <- unname(totlos.msm(m))[1:3]
    r$total_in_10 <- unname(totlos.msm(m, tot = 10))
    p <- prevalence.msm(m, times = c(2.5, 5.5, 10.5))
    r$prevalence <- list(times = c(2.5, 5.5, 10.5), counts = plain(p$Observed),
                         expected = plain(p$`Expected percentages`) / 100)
  }
  if (name == "piecewise") r$test <- as.vector(lrtest.msm(fits$cav, m))
  out[[name]] <- r
  jsonlite::write_json(out, "msm.json", auto_unbox = TRUE, digits = I(10))
  cat(name, sprintf("%.4f", m$minus2loglik), "\n")
}
