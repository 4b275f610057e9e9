"""The sentences on a run of `inla` for a paper's methods."""

from collections.abc import Iterator

import numpy as np

from compstat_dist.methods.inla.cox import BASELINE
from compstat_dist.methods.inla.families import FAMILIES
from compstat_dist.methods.inla.recipes import BAR, EffectRecipe, recipes_in
from compstat_dist.results.wording import counted, described, joined, percent, quoted
from compstat_dist.store.reader import Snapshot

_DESIGNS = {
    "grid": "a grid of",
    "lattice": "an interpolated lattice of",
    "sobol": "an importance sample of",
}


def default_priors(snapshot: Snapshot) -> list[str]:
    widths = zip(snapshot.result["terms"], snapshot.result["default_sds"], strict=True)
    return [term for term, width in widths if width]


def methods_text(snapshot: Snapshot, level: float) -> Iterator[str]:
    settings, result = snapshot.settings, snapshot.result
    yield _data_sentence(snapshot)
    family = FAMILIES[settings["family"]].words
    sizes = "".join(
        f" ({name} from {quoted(column)})" for name, column in result.get("sizes", {}).items()
    )
    effects = f", and the latent effects {joined(settings['effects'])}" * bool(settings["effects"])
    yield f"The model was {quoted(settings['formula'])}, with {family}{sizes}{effects}."
    for effect in recipes_in(result):
        yield from _effect_sentences(snapshot, effect)
    if priors := result.get("priors"):
        yield f"The priors were {described(priors)}."
    if defaulted := default_priors(snapshot):
        yield f"Weak normal priors, scaled to the data, were the default for {joined(defaulted)}."
    if fixed := result.get("fixed"):
        yield f"Known values were {described(fixed)}."
    design = ""
    if result["hyperparameters"] and (points := snapshot.length("design/log_weight")):
        kind = _DESIGNS[result["design"]]
        count = counted(len(result["hyperparameters"]), "hyperparameter")
        design = f", integrating over {count} on {kind} {counted(points, 'point')}"
    yield f"The fit was by integrated nested Laplace approximation (INLA){design}."
    yield (
        "Estimates are means of the approximate marginal posteriors, with equal-tailed "
        f"{percent(level)} credible intervals."
    )


def _data_sentence(snapshot: Snapshot) -> str:
    if not (rows := snapshot.length("observed_data/response")):
        return ""
    seen = int(np.count_nonzero(~np.isnan(snapshot.read("observed_data/response"))))
    others = f"; {rows - seen:,} more had no response, and were only predicted" * (seen < rows)
    if "observed_data/event" in snapshot:
        censored = np.count_nonzero(snapshot.read("observed_data/event") == 0)
        others = f", {f'{censored:,}' if censored else 'none'} of them right-censored{others}"
    return f"The data were {counted(seen, 'observation')}{others}."


def _effect_sentences(snapshot: Snapshot, effect: EffectRecipe) -> Iterator[str]:
    """For those that their names do not explain."""
    group = "fields" if effect.kind == "Matern" else "effects"
    count = snapshot.length(f"{group}/{effect.name}_level")  # 0 until the marginals are known
    if effect.kind == BAR:
        levels = f"of the {count:,} levels" if count > 1 else "level"
        terms, side = [f"a slope in {quoted(term)}" for term in effect.terms], len(effect.terms)
        terms = [one.replace("a slope in “Intercept”", "an intercept") for one in terms]
        how = "partly correlated" if effect.pairs else "independent"
        how = "correlated" if 2 * len(effect.pairs) == side * (side - 1) else how
        yield (
            f"Each {levels} of {quoted(':'.join(effect.columns))} had "
            f"{joined(terms) or 'an intercept'} of its own, "
            f"{f'which were normal and {how}' if side > 1 else 'which was normal'}."
        )
        if effect.centred:
            yield (
                "Their priors applied with the covariates centred, and the estimates are for the "
                "covariates as given."
            )
    elif effect.kind == "Matern":
        yield (
            f"The effect {quoted(effect.name)} was a Matérn field of smoothness 1 over "
            f"{joined(list(map(quoted, effect.columns)))}, approximated by the SPDE method on a "
            f"mesh with {f'{count:,} nodes and ' * bool(count)}edges of {effect.edge:.3g} near the "
            "data."
        )
    elif effect.kind == BASELINE:
        yield (
            f"The log baseline hazard was constant within {f'{count} ' * bool(count)}intervals "
            "that held about equally many events, and followed a random walk from one to the next."
        )
