"""Jobs on SLURM: one allocation holds the scheduler and the driver, and hires the workers."""
