"""The summary, the warnings and the methods text of `neural_inference`."""

import math
from collections.abc import Iterator

import numpy as np
from scipy.special import chdtri, softmax

from compstat_dist.methods.neural.ensemble import Ensemble
from compstat_dist.methods.neural.examples import MEMBERS
from compstat_dist.results.angles import describe_slab
from compstat_dist.results.elements import labelled_slabs
from compstat_dist.results.extremes import rejection_warnings
from compstat_dist.results.ranks import FALSE_ALARM, depths, fault_of, stored_ranks
from compstat_dist.results.table import Block, listed
from compstat_dist.results.wording import (
    counted,
    model_sentences,
    observed_size,
    posterior_intervals,
)
from compstat_dist.stats.uniformity import uniform_pvalue
from compstat_dist.store.reader import Snapshot

PLOTS = ("posterior", "prior_posterior", "pairs", "ranks", "forest")
_LIKELIHOODS = "sample_stats/learnt_log_likelihood"
_LEAST_COVERAGE, _OFF_CENTRE = 0.8, 0.1  # of 90% intervals; and of the mean rank, from a half
_SHARED = 2  # the members learn from mostly the same simulations, so their sd is half the error
_DISAGREEMENT = 1.0  # an error of a mean, in posterior sds
_RARE, _BEYOND = 1e-4, 0.5  # the chance of a misfit that is suspect; spreads beyond a range
_STUCK = 0.5  # a correlation of the draws with where their last moves began


def summary(snapshot: Snapshot, level: float) -> list[Block]:
    """`mcse` joins the draws' error to the spread of the means that each network would give."""
    if not snapshot.length(_LIKELIHOODS):
        return []
    each, blocks = snapshot.read(_LIKELIHOODS)[0], []
    weights = softmax(each - each.mean(axis=1, keepdims=True), axis=0)
    for labels, slab in labelled_slabs(snapshot, "posterior"):
        slab, columns, factor = describe_slab(snapshot, slab, level)
        with np.errstate(all="ignore"):  # a derived quantity may be infinite
            means = np.hstack(list(slab.pooled())) @ weights[: slab.rows]
            error = np.hypot(columns["mcse"], _SHARED * factor * means.std(axis=1, ddof=1))
        blocks.append(Block(labels, columns | {"mcse": error}))
    return blocks


def warnings(snapshot: Snapshot) -> list[str]:
    found = list(_of_stored_simulations(snapshot))
    if "networks/weights" in snapshot:
        found += _miscalibration(snapshot)
    if draws := snapshot.length(_LIKELIHOODS):
        found += [*_unlike(snapshot), *_disagreement(snapshot), *_sampling(snapshot, draws)]
    return found


def _more(snapshot: Snapshot) -> str:
    if "source" in snapshot.result:
        return "Learn from more simulations, or give the model itself so that they can be aimed"
    return "Raise simulations, or use fewer and smoother summaries"


def _miscalibration(snapshot: Snapshot) -> Iterator[str]:
    """A fault must be both beyond chance and large enough to matter."""
    each, faults = dict(stored_ranks(snapshot)), []
    for label, ranks in each.items():
        covered = (depths(ranks) <= 0.9).mean()
        off_centre = max(abs(ranks.mean() - 0.5), abs(depths(ranks).mean() - 0.5))
        large = covered < _LEAST_COVERAGE or off_centre > _OFF_CENTRE
        if large and uniform_pvalue(ranks) * len(each) < FALSE_ALARM:
            faults.append(f"{fault_of(ranks)} for {label} (90% intervals cover {covered:.0%})")
    if faults:
        yield (
            "The networks are miscalibrated: on held-out simulations their posterior is "
            f"{listed(faults)}. {_more(snapshot)}."
        )


def _disagreement(snapshot: Snapshot) -> Iterator[str]:
    with np.errstate(all="ignore"):
        errors = {
            label: error
            for labels, columns in summary(snapshot, 0.9)
            for label, error in zip(labels, columns["mcse"] / columns["sd"], strict=True)
            if _DISAGREEMENT < error < math.inf
        }
    if errors:
        worst = sorted(errors, key=lambda label: -errors[label])
        yield (
            f"The networks disagree about {listed(worst)}: its mean is uncertain by up to "
            f"{errors[worst[0]]:.1f} posterior sds. {_more(snapshot)}."
        )


def _unlike(snapshot: Snapshot) -> Iterator[str]:
    ensemble, observed = Ensemble.stored(snapshot), snapshot.read("observed_summaries/value")
    scaling, least, most = ensemble.scalings.summaries, ensemble.least, ensemble.most
    nearest = observed.clip(least, most)
    censored = (observed < scaling.floor) | (observed > scaling.ceiling) | (least == most)
    far = abs(scaling.scores(observed) - scaling.scores(nearest)) > _BEYOND
    labels = snapshot.read("observed_summaries/label")
    outside = [
        f"{labels[i]} is {observed[i]:.4g}, and was simulated from {least[i]:.4g} to {most[i]:.4g}"
        for i in np.flatnonzero((observed != nearest) & (censored | far))
    ]
    by_chance = chdtri(len(observed), _RARE) + 2 * math.log(ensemble.scalings.shape.components)
    if ensemble.scalings.redundancy.is_broken_by(observed):
        outside.append("they break a linear relation that always held, such as a fixed total")
    if outside or snapshot.result["misfit"] > max(by_chance, ensemble.usual_misfit.mean()):
        yield (
            "The observed summaries are unlike anything simulated: "
            f"{listed(outside) or 'no parameters make them likely together'}. The networks can "
            "only guess there. Check the model, its prior and the units."
        )


def _sampling(snapshot: Snapshot, draws: int) -> list[str]:
    if snapshot.result["memory"] <= _STUCK:
        return rejection_warnings(snapshot, draws)
    return [
        "The sampler hardly moved over the learnt posterior, so the estimates may be off by more "
        "than their errors. Reparametrise to straighten the posterior, or fix some parameters."
    ]


def _of_stored_simulations(snapshot: Snapshot) -> Iterator[str]:
    if not (source := snapshot.result.get("source")):
        return
    if source["given"] != "prior":
        yield (
            f"The stored simulations took their parameters from the given {source['given']}, so a "
            "smooth fit to those stands in for the prior. For the model's own, simulate without "
            "given."
        )
    if source["support"] != "bounds":
        yield (
            "Stored simulations know the bounds of the prior, but not its constraint or dependent "
            "supports, which some draws may break. Give the model itself to keep them."
        )
    if source["others"]:
        yield (
            f"The draws lack {listed(source['others'])}, which stored simulations cannot derive "
            "anew. Compute them from the posterior, or give the model itself."
        )


def methods_text(snapshot: Snapshot, level: float) -> Iterator[str]:
    result, size = snapshot.result, snapshot.length("observed_summaries/value")
    made, stored = result["simulations"] + result["lost"], "source" in result
    yield observed_size(snapshot)
    yield from model_sentences(snapshot)
    learnt = f"{counted(size, 'summary', 'summaries')} supplied by the analyst"
    simulations = counted(made, f"{'stored ' * stored}simulation")
    if not stored and made:
        rounds = snapshot.rows("simulation_stats/round", made - 1, made).item() + 1
        simulations += f" in {rounds} rounds, each aimed at the posterior so far" * (rounds > 1)
    yield (
        f"The likelihood of {learnt if result['summaries'] else 'the data'} was learnt by an "
        f"ensemble of {MEMBERS} mixture density networks, from {simulations}."
    )
    if failed := made - result["successes"]:
        yield f"The chance of success was learnt too, as {failed:,} of those gave no finite result."
    if stored:
        yield "The prior was approximated by a mixture of normals, fitted to their parameters."
    if draws := snapshot.length(_LIKELIHOODS):
        yield f"Tempered sequential Monte Carlo gave {counted(draws, 'posterior draw')}."
    yield posterior_intervals(level)
