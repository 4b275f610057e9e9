"""What a report says of its table's columns and of its figures."""

from collections.abc import Collection
from typing import NamedTuple


class Column(NamedTuple):
    heading: str
    meaning: str = ""  # for the notes below the table


# A column that is not here has its own name as its heading.
COLUMNS = {
    "estimate": Column("Estimate"),
    "sd": Column("SD", "standard deviation of a posterior or a sample; else the standard error"),
    "lower": Column("Lower", "lower end of the 95% interval"),
    "upper": Column("Upper", "its upper end"),
    "mcse": Column("MCSE", "Monte Carlo standard error of the estimate, or 0 if it is exact"),
    "mcse_lower": Column("MCSE lower", "Monte Carlo standard error of the lower end"),
    "mcse_upper": Column("MCSE upper", "that of the upper end"),
    "bias": Column("Bias", "mean of the replicates minus the estimate"),
    "pvalue": Column("p"),
    "mcse_pvalue": Column("MCSE p"),
    "fwer": Column("FWER", "p-value adjusted for the family-wise error rate"),
    "mcse_fwer": Column("MCSE FWER"),
    "fdr": Column("FDR", "p-value adjusted for the false discovery rate"),
    "mcse_fdr": Column("MCSE FDR"),
    "coefficient": Column("Coefficient", "least-squares coefficient of the tested term"),
    "observed": Column("Observed"),
    "median": Column("Median"),
    "ess": Column("ESS", "effective sample size"),
    "ess_bulk": Column("Bulk ESS", "effective sample size for the centre of the posterior"),
    "ess_tail": Column("Tail ESS", "that for its 5% and 95% quantiles"),
    "r_hat": Column("R‑hat", "rank-normalised split R-hat, near 1 if the chains agree"),
    "swap_rate": Column("Swap rate", "least rate of swaps between neighbouring temperatures"),
    "round_trips": Column("Round trips", "journeys from the prior to the posterior and back"),
    "barrier": Column("Barrier", "sum of the swaps' rejection rates"),
    "discretization": Column("Discretisation", "error from the spacing of the temperatures"),
    "epsilon": Column("ε", "tolerance, in the unit of the distance"),
    "information": Column("Information", "divergence of the posterior from the prior, in nats"),
    "calls": Column("Calls", "evaluations of the likelihood"),
    "replicate_sd": Column("Replicate SD", "standard deviation of one filter's log-likelihood"),
    "least_ess": Column("Least ESS", "smallest effective number of particles at any time"),
    "pareto_k": Column("Pareto k", "shape of the terms' tail; over 0.5 their variance is infinite"),
    "weights_pareto_k": Column("Weights' Pareto k", "the same for the importance weights"),
    "evaluation": Column("Evaluation", "number of the best evaluation, counted from 0"),
    "draws": Column("Draws"),
    "simulations": Column("Simulations"),
    "replicates": Column("Replicates"),
}
OWN_COLUMNS = {  # by method, where they mean something else
    "bootstrap": {
        "sd": Column("SE", "bootstrap standard error"),
        "mcse": Column("MCSE", "Monte Carlo standard error of SE"),
    },
    "maximum_likelihood": {"sd": Column("SE", "standard error")},
    "cross_validate": {"sd": Column("SE", "standard error")},
}
TEST_COLUMNS = {
    "lower": Column("Lower", "lower 95% limit of the p-value that endless replicates would give"),
    "upper": Column("Upper", "its upper limit"),
}

# A kind of plot that is not here has its title as its caption.
FIGURES = {
    "posterior": "Marginal posterior distributions, from the draws.",
    "prior_posterior": "Marginal posterior distributions, beside draws from the prior.",
    "pairs": "Posterior draws of each pair of quantities, with their marginals on the diagonal.",
    "forest": "Estimates, with their 95% intervals.",
    "trace": "The posterior of each quantity (left), and the chains' draws after warm-up (right).",
    "rank": "How often each chain's draws have each rank among all draws, relative to the mean "
    "over chains. Chains that agree show no pattern.",
    "autocorrelation": "Autocorrelation of the kept draws by lag, for single chains and for all.",
    "swaps": "The rate of swaps between each pair of neighbouring temperatures.",
    "bootstrap": "The bootstrap distribution, with the estimate and its 95% interval.",
    "null": "Distribution of the statistic under the null hypothesis, with its observed value.",
    "distance": "Parameters against the distance of their simulation from the data. If they still "
    "narrow towards a distance of 0, a lower tolerance ε would change the posterior.",
    "tolerance": "The tolerance ε and the acceptance rate in each generation.",
    "generations": "The target of each generation, and how well its Markov chains moved.",
    "evidence": "The log evidence as the observations come in (above), and each observation's log "
    "predictive density (below).",
    "ranks": "Ranks of the true values among the posterior draws. A hump means that the posterior "
    "is too wide, a U that it is too narrow, and a slope that it is off centre.",
    "ecdf": "Empirical distribution function of the true values' ranks, minus the uniform one. The "
    "band holds 95% of whole curves if the fit is right.",
    "states": "Means of the hidden states over time, ± 1.96 standard deviations, and the data.",
    "smoothed": "Means of the smoothed states over time, ± 1.96 standard deviations, and the data.",
    "ess": "The effective number of particles at each time.",
    "simulations": "Distributions of the simulated quantities.",
    "predictive": "Data simulated from the model, beside those observed, where there are any.",
    "convergence": "The running estimate, ± 1.96 Monte Carlo standard errors.",
    "profile": "Profile log-likelihoods relative to the maximum, with their normal approximations. "
    "A 95% profile interval ends where the curve has fallen by 1.92.",
    "marginals": "Approximate marginal posterior densities, with their central 95% intervals.",
    "effects": "Posterior mean of each level of the effects, ± 1.96 standard deviations.",
    "map": "Posterior mean and standard deviation of the spatial field.",
    "calibration": "Where each response falls in its prediction from the other rows (the "
    "probability integral transform). A U means that the predictions are too narrow, a hump that "
    "they are too wide, and a slope that they are off centre.",
    "best": "The value of each evaluation, and the best so far.",
    "evaluations": "The value of each evaluation against each parameter, and the best point.",
    "predictions": "Observed values against their held-out predictions.",
}
_BY_HEADING = {  # where a kind of plot may be another picture altogether
    "Confusion matrix of held-out predictions": "Counts of held-out predictions, by observed and "
    "predicted class. Each cell is shaded by its share of the observed class.",
    "Simulated outputs": "Means of the simulated outputs, with the ranges that hold 95% of the "
    "simulations. For a yes-or-no output, the 95% interval is that of its probability.",
}
_FORMS = {  # that some panels may take, by the label of their axes
    "band": "A curve is drawn as a line, and its pointwise intervals as a band.",
    "forest": "Each point with a line through it is one estimate and its interval.",
    "ranked": "The elements of a long array are in the order of their estimates.",
    "pvalues": "The top panel counts the unadjusted p-values of all outputs.",
}


def caption_of(kind: str, heading: str, forms: Collection[object]) -> str:
    """That of a figure with this `heading`, whose panels take those `forms`."""
    first = _BY_HEADING.get(heading) or FIGURES.get(kind, f"{heading}.")
    return " ".join([first, *(words for form, words in _FORMS.items() if form in forms)])
