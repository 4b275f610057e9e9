"""Kernels for `mcmc` and `parallel_tempering`. A list of them makes one sweep."""

from compstat_dist.methods.mcmc.kernels.specifications import HMC, NUTS, Gibbs, Metropolis, Slice

__all__ = ["HMC", "NUTS", "Gibbs", "Metropolis", "Slice"]
