# Prints the values that test_survey.py holds. Run with Rscript.
suppressMessages(library(survey))
i <- 0:599
d <- data.frame(stratum = i %% 20, w = 10 + i %% 7 * 5 + i %% 20)
d$psu <- (i %/% 20) %% (2 + (d$stratum %% 4 == 0))
d$x <- 3 + sin(i) + cos(7 * d$stratum + 3 * d$psu) / 2
d$y <- d$x + cos(i * i) + sin(d$stratum * (1 + d$psu))
d$group <- ifelse(i %% 3 == 0, "a", "b")
design <- svydesign(~psu, strata = ~stratum, weights = ~w, data = d, nest = TRUE)
show <- function(name, fit) cat(name, format(c(coef(fit), SE(fit)), digits = 10), "\n")
show("mean", svymean(~y, design))
show("total", svytotal(~y, design))
show("ratio", svyratio(~y, ~x, design))
show("var", svyvar(~y, design))
show("regression", svyglm(y ~ x, design))
show("domains", svyglm(y ~ I(group == "a"), design))
show("quantile", svyquantile(~y, design, 0.75))
show("rows", svymean(~y, svydesign(~1, strata = ~stratum, weights = ~w, data = d)))
cat(R.version.string, as.character(packageVersion("survey")), "\n")
