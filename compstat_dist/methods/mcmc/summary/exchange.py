"""The summary and warnings of `exchange`."""

from collections.abc import Iterator

from compstat_dist.methods.mcmc.summary import wording
from compstat_dist.methods.mcmc.summary.chains import CHAIN_PLOTS, chain_warnings, parameter_rows
from compstat_dist.store.reader import Snapshot

PLOTS = ("trace", *CHAIN_PLOTS)
methods_text = wording.exchange
SLOW_WARNINGS = True  # they take up to a millisecond for each element
_FALSE_ALARMS = 1e-3  # the greatest chance of doubting a sound simulator
_FAILING = 1e-3  # a share of the proposals whose rejection could bias the posterior noticeably


summary = parameter_rows


def warnings(snapshot: Snapshot) -> list[str]:
    modes = "compare runs from several values of initial with abc_smc"
    chains = chain_warnings(snapshot, modes, longer="Raise draws")
    chains = [sentence.replace("log_likelihood", "log_density") for sentence in chains]
    return [*_disagreement(snapshot), *_failures(snapshot), *chains]


def _disagreement(snapshot: Snapshot) -> Iterator[str]:
    result = snapshot.result
    if result.get("agreement_pvalue", 1) >= _FALSE_ALARMS:
        return
    factor = result["likeliest_factor"]
    like = f"log_density were multiplied by about {factor:.2g}"
    yield (
        "The simulator does not draw from log_density, so do not use these estimates: in "
        f"{result['pairs']:,} pairs of simulations it behaved as if "
        f"{like if factor else 'theta had no effect on it'}. Check that both have the same "
        "parameters and terms, and that the simulator is exact, not a short Markov chain."
    )


def _failures(snapshot: Snapshot) -> Iterator[str]:
    if "attempts" not in snapshot.result or "failures/attempt" not in snapshot:
        return
    first, stop = snapshot.result["attempts"]
    failed = sum(int((chunk >= first).sum()) for chunk in snapshot.scan("failures/attempt"))
    if failed > _FAILING * (stop - first):
        yield (
            f"After warm-up, {failed:,} calls failed in {stop - first:,} proposals, and counted as "
            "rejections. If only theta decides which fail, the posterior is cut off there. If "
            "chance does, as with a timeout, the simulations are no longer exact and the "
            "estimates are biased."
        )
