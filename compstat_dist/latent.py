"""The effects of a latent Gaussian model, for `inla`."""

from compstat_dist.methods.inla.specifications import (
    AR1,
    BYM2,
    IID,
    RW1,
    RW2,
    Besag,
    Generic,
    Matern,
)

__all__ = ["AR1", "BYM2", "IID", "RW1", "RW2", "Besag", "Generic", "Matern"]
