"""A program that runs a case with tiny tasks and many commits, so that a test can stop it anywhere.

It commits by the count of results and not by the clock, so a slow machine makes no more commits.
"""

import math
import sys

from compstat_dist.engine import driver, sizing
from tests.contract.cases import CASES


class Committing(driver._Driver):
    def _between_results(self, queue):
        self._commit_due = 0 if self._dispatcher.received > 1.1 * self._committed else math.inf
        super()._between_results(queue)


if __name__ == "__main__":
    driver._Driver, sizing._TASK_SECONDS = Committing, 0.002
    CASES[sys.argv[1]].run(store=sys.argv[2], scheduler="sync")
