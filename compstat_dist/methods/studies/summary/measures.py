"""The performance measures of Morris, White and Crowther (2019), table 6."""

import numpy as np
import pandas as pd

from compstat_dist.stats.proportions import proportion

FIELDS = ("estimate", "se", "lower", "upper", "pvalue")
_ROUNDING = 1e-12  # so that a p-value of 0.05 counts at a size of 1 - 0.95


def measures(fits: pd.DataFrame, size: float) -> pd.DataFrame:
    """By `item` and `method`, from rows that also have the `FIELDS` and the `truth`.

    Each measure leaves out the replicates in which what it needs is NaN.
    """
    errors, truth, tested = fits["estimate"] - fits["truth"], fits["truth"], fits["pvalue"].notna()
    bounded = fits["lower"].notna() & fits["upper"].notna()
    values = {
        "truth": truth,
        "error": errors,
        "square": errors**2,
        "variance": fits["se"] ** 2,
        "coverage": truth.between(fits["lower"], fits["upper"]).astype(float).where(bounded),
        "power": (fits["pvalue"] <= size + _ROUNDING).astype(float).where(tested),
    }
    groups = pd.DataFrame(values).groupby([fits["item"], fits["method"]], sort=False)
    mean, sd, count = groups.mean(), groups.std(), groups.count()
    mcse, used = sd / np.sqrt(count), count.drop(columns="truth")
    table = {
        "truth": groups["truth"].first(),
        "replicates": used.where(used > 0).min(axis=1).fillna(0).astype(int),
        "bias": mean["error"],
        "mcse_bias": mcse["error"],
        "empirical_se": sd["error"],
        "mcse_empirical_se": sd["error"] / np.sqrt(2 * (count["error"] - 1).clip(lower=1)),
    }
    for name, square in (("model_se", "variance"), ("rmse", "square")):  # by the delta method
        table[name] = root = np.sqrt(mean[square])
        table[f"mcse_{name}"] = (mcse[square] / (2 * root)).mask(root == 0, 0)
    for name in ("coverage", "power"):
        table[name], table[f"mcse_{name}"] = mean[name], _error_of_share(mean[name], count[name])
    return pd.DataFrame(table)


def _error_of_share(share: pd.Series, count: pd.Series) -> pd.Series:
    """The binomial one; but not zero where every replicate agrees."""
    smoothed, _, _ = proportion((share * count).round(), count, 0.95)
    return np.sqrt(share * (1 - share) / count).mask(share.isin([0, 1]), smoothed)
