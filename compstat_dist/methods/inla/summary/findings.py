"""What is doubtful about a run of `inla`."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.special import chdtrc

from compstat_dist.methods.inla.families import FAMILIES
from compstat_dist.methods.inla.recipes import recipes_in
from compstat_dist.results.table import listed
from compstat_dist.store.reader import Snapshot

_STRAIN = 0.4  # at which a Poisson rate's sd is about a tenth too small
_SHIFT = 0.12  # in posterior sds: an estimate of a bias, under which the bias is under 0.15
_EVIDENCE_ERROR = 1.0  # in the log evidence, enough to change a comparison
_ROUNDING = 1e-14  # of the largest response
_DISPERSION, _SIGNIFICANT = 1.2, 1e-3  # a ratio of variances that makes sds a tenth too small
_EDGES_IN_RANGE = 4  # with fewer, the mesh distorts a Matérn field
_MISSED = 0.2  # of the noise's variance, which makes its sd a tenth too large
_FAR = 2  # in diameters: a range that feels the boundary of the mesh
_DOUBTS = {
    "open": "The hyperparameters' posterior does not die away where it can be computed, so it may "
    "be improper or have no finite sd, and the summary depends on where it was cut off. Look for "
    "an exact fit or an effect with very few levels, and give firmer priors.",
    "unfinished": "The grid reached its largest size before it covered the hyperparameters' "
    "posterior, so the sds are too small. Give firmer priors, or drop an effect that mimics "
    "another.",
    "coarse": "The hyperparameters' posterior is too irregular for the integration points, so the "
    "summary is rough. Give firmer priors, or drop an effect that mimics another.",
    "modes": "The hyperparameters' posterior has several modes, and the integration may cover only "
    "the highest. Give firmer priors, or drop an effect that mimics another.",
}


def warnings(snapshot: Snapshot) -> list[str]:
    result = snapshot.result
    found = list(result["notes"])
    if "log_integral" not in result:
        return found
    if result["improper"]:
        found.append(
            f"The prior of {listed(result['improper'])} is improper, so the evidence is undefined. "
            f"Taking a flat density as 1 gives the log {result['log_integral']:.2f}, which must "
            "not be used to choose a model. For that, give proper priors."
        )
    if _fits_exactly(snapshot):
        return [
            *found,
            "The model fits the response exactly, so sd_noise is only rounding error, and the sds "
            "and log_evidence mean nothing. Look for a term that is computed from the response.",
        ]
    if result["doubt"]:
        found.append(_DOUBTS[result["doubt"]])
    found += [*_overdispersion(snapshot), *_mesh_warnings(snapshot)]
    return found + _approximation_warnings(result) + _prior_warnings(snapshot)


def _fits_exactly(snapshot: Snapshot) -> bool:
    names = [*snapshot.result["terms"], *snapshot.result["hyperparameters"]]
    if "sd_noise" not in snapshot.result["hyperparameters"]:
        return False
    size = np.nanmax(np.abs(snapshot.read("observed_data/response")))
    return bool(snapshot.read("marginals/mean")[names.index("sd_noise")] < _ROUNDING * size)


def _approximation_warnings(result: dict[str, Any]) -> list[str]:
    found = []
    strains = zip(result["terms"], result["strain"], strict=True)
    if strained := [term for term, strain in strains if strain > _STRAIN]:
        found.append(
            f"The posterior of {listed(strained)} is far from normal, as when a group has almost "
            "no events or the outcomes are separated, so its summary is unreliable. Give a firmer "
            "prior in priors, or use mcmc."
        )
    shifts = zip(result["hyperparameters"], result["shifts"], strict=True)
    if shifted := [name for name, shift in shifts if abs(shift) > _SHIFT]:
        found.append(
            f"Each level has too few rows or events for Laplace's approximation, which may bias "
            f"{listed(shifted)} by about {max(map(abs, result['shifts'])):.1f} posterior sd, "
            "and the evidence and elpd_loo too. Pool levels, or check the result with mcmc."
        )
    elif abs(result["next_term"]) > _EVIDENCE_ERROR:
        found.append(
            f"Laplace's approximation may put log_evidence off by about "
            f"{abs(result['next_term']):.1f}, and elpd_loo by up to a few times that. Do not "
            "choose a model on a smaller difference."
        )
    return found


def _prior_warnings(snapshot: Snapshot) -> list[str]:
    """A default prior is meant to say nothing. The intercept's follows the others'."""
    terms, widths = snapshot.result["terms"], snapshot.result["default_sds"]
    if not terms:
        return []
    means, sds = snapshot.read("marginals/mean"), snapshot.read("marginals/sd")
    felt = [
        term
        for term, width, mean, sd in zip(terms, widths, means, sds, strict=False)
        # The prior pulls the mean by about mean × sd / width² posterior sds.
        if width and term != "Intercept" and max(sd / width, abs(mean) * sd / width**2) > 0.3
    ]
    if not felt:
        return []
    return [
        f"The data say so little about {listed(felt)} that the default prior shapes the result. "
        "Look for terms that are collinear with each other or with an effect (for the column of an "
        "RW2, set trend=False), or choose priors."
    ]


def _overdispersion(snapshot: Snapshot) -> Iterator[str]:
    """Twice the weighted sum of squared residuals is about chi-squared, if the family is right."""
    squares, weight = snapshot.result.get("pearson", (0, 0))
    if weight and squares > _DISPERSION * weight and chdtrc(2 * weight, 2 * squares) < _SIGNIFICANT:
        name, ratio = snapshot.settings["family"], squares / weight
        yield (
            f"The response is overdispersed: its residuals have {ratio:.1f} times the variance "
            f"that the family {name!r} allows, so the sds may be too small by a factor of about "
            f"{ratio**0.5:.1f}. Try {FAMILIES[name].if_overdispersed}."
        )


def medians(snapshot: Snapshot) -> dict[str, float]:
    """Of the summary's rows; and the values of known hyperparameters."""
    found = dict(snapshot.result["known"])
    if "marginals/x" in snapshot:
        names, quantiles = snapshot.read("marginals/quantity"), snapshot.read("marginals/x")
        found |= zip(names.tolist(), np.median(quantiles, axis=1), strict=True)
    return found


def _mesh_warnings(snapshot: Snapshot) -> Iterator[str]:
    for field in (one for one in recipes_in(snapshot.result) if one.kind == "Matern"):
        values = medians(snapshot)
        reach = values[name := field.hyperparameters[1]]
        if reach < _EDGES_IN_RANGE * field.edge:
            yield (
                f"{name} is about {reach:.3g}, which the mesh's edges of {field.edge:.3g} are too "
                f"long to resolve, so the field's range and sd are biased. Give Matern a max_edge "
                f"of {reach / 6:.2g} or less."
            )
        elif reach > _FAR * field.diameter:
            yield (
                f"{name} is about {reach:.3g}, but the data span only {field.diameter:.3g}, "
                "so the field is little more than a trend, and its range and sd depend on their "
                "priors and on where the mesh ends. Put the coordinates in the formula."
            )
        elif "sd_noise" in snapshot.result["hyperparameters"] and field.weights is None:
            missed = values[field.hyperparameters[0]] * field.edge / reach  # about, as an sd
            if missed**2 > _MISSED * values["sd_noise"] ** 2:
                yield (
                    f"The mesh of {field.name!r} misses detail with an sd of about {missed:.2g}, "
                    "which counts as noise, so sd_noise is too large. Give Matern a max_edge of "
                    f"{field.edge / 2:.2g} or less."
                )
