"""`python -m compstat_dist` is the command `compstat`."""

from compstat_dist.cli.main import main

if __name__ == "__main__":
    main(prog_name="compstat")
