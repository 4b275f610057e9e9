"""A program that runs a case with tiny tasks and many commits, so that a test can stop it anywhere.

It commits by results and progress, not by the clock, so a slow machine makes no more commits.
"""

import math
import sys

from compstat_dist.engine import driver, sizing
from tests.contract.cases import CASES


class Committing(driver._Driver):
    quarters = 0  # of the progress; the last tenth of the results may hold half of the draws

    def _between_results(self, queue):
        done, total, _ = self._method.progress(self._checkpoint.state)
        before, self.quarters = self.quarters, 4 * done // (total or 1)
        due = self._dispatcher.received > 1.1 * self._committed or self.quarters > before
        self._commit_due = 0 if due else math.inf
        super()._between_results(queue)


if __name__ == "__main__":
    driver._Driver, sizing._TASK_SECONDS = Committing, 0.002
    CASES[sys.argv[1]].run(store=sys.argv[2], scheduler="sync")
