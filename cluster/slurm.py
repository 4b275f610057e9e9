#!/usr/bin/env python3
# fmt: off
#SBATCH --job-name=compstat
#SBATCH --time=12:00:00
#SBATCH --cpus-per-task=2
#SBATCH --mem=8G
#SBATCH --signal=B:USR1@300
#SBATCH --requeue
#SBATCH --open-mode=append
# fmt: on
"""A batch script to adapt, in place of `compstat submit --scheduler slurm`.

sbatch cluster/slurm.py JOB.toml
"""

import sys

from compstat_dist.service.slurm.allocation import main

if __name__ == "__main__":
    sys.exit(main())
