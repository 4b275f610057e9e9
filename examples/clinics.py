"""The effects of the model in clinics.toml: a smooth season, and a level for each clinic."""

from scipy import stats

import compstat_dist as cs

effects = [
    cs.latent.RW2("month", cyclic=True),
    cs.latent.IID("clinic", sd_prior=stats.expon(scale=0.5)),
]
