"""The particle filter, which `particle_filter`, `pmmh` and `smc2` all run."""
