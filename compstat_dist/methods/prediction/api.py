"""`predict`."""

import hashlib
import math
import os
from collections.abc import Mapping
from functools import partial
from typing import Any, Unpack

import numpy as np

from compstat_dist.arguments import whole_number
from compstat_dist.catalog import family_module
from compstat_dist.errors import InputError
from compstat_dist.inference.requirements import require_proper
from compstat_dist.launch import Job, RunOptions, public_method
from compstat_dist.methods.prediction.data import checked_observations
from compstat_dist.methods.prediction.method import Predict
from compstat_dist.models.axes import Axes
from compstat_dist.models.calls import Draws
from compstat_dist.models.dependent import is_dependent
from compstat_dist.models.imported.model import ImportedModel
from compstat_dist.models.imported.space import space_of
from compstat_dist.models.model import Model, parameters, prior_identity, require_model
from compstat_dist.models.prior_draws import Prior
from compstat_dist.models.space import Space
from compstat_dist.results.families import summary_module
from compstat_dist.results.fitted import require_same_labels
from compstat_dist.results.run import Run, as_run, snapshot_of
from compstat_dist.results.supports import described
from compstat_dist.results.table import listed
from compstat_dist.store.linked import LinkedRun
from compstat_dist.store.reader import Snapshot


@public_method
def predict(
    run: Run | str | os.PathLike[str],
    model: Model | None = None,
    observed: Any = None,
    *,
    data: Any = None,
    thin: int = 1,
    **options: Unpack[RunOptions],
) -> Job:
    """Evaluate a model at each posterior draw of `run`, for the same data or for new.

    The result has that `posterior`, with the model's derived quantities added. By chain and draw it
    also has the simulator's `posterior_predictive`, the terms of the `log_likelihood`, and the
    `log_prior` of each parameter, as far as the model has those. `observed` is stored for plots and
    for `compare`; an imported model brings its own. `thin=5` keeps every fifth draw.

    A parameter that the posterior lacks, such as a new group's effect, is drawn from its prior at
    each draw, and is stored among the predictions. The summary has a row for each element of the
    posterior and of the predictions.

    A run of `inla` holds its own model, and takes a table of new rows as `data`. For each row it
    gives the linear `predictor`, the `mean` of the response, and a new `response`.

    >>> import compstat_dist as cs
    >>> from scipy import stats
    >>> coin = Model({"p": stats.uniform()}, simulator=lambda t, rng: rng.binomial(10, t["p"]))
    >>> fit = cs.abc_rejection(coin, 8, epsilon=0, draws=4000, seed=1)
    >>> row = predict(fit, coin, observed=8, seed=1).summary().loc["y"]
    >>> bool(abs(row["estimate"] - 7.5) < 4 * row["mcse"])
    True
    """
    run, thin = as_run("run", run), whole_number("thin", thin)
    if data is not None or model is None:
        return _for_new_rows(run, data, model is None and observed is None, thin, options)
    model = require_model(model, "predict", "prior")
    fit = PosteriorDraws(snapshot_of(run), model, thin)
    fit.require_apart(options.get("store"))
    drawn = [name for name in model.prior if name not in fit.names]
    mend = "The posterior lacks that parameter: give it a proper prior, or fit it"
    require_proper(model, "predict", mend, but=fit.names)
    facts = {
        "fit_text": _fit_text(fit.snapshot),
        "fit_warnings": run.warnings,
        "effective_draws": _effective_draws(run, fit.names),
        "drawn": drawn,
        "unconditional": [name for name in drawn if not is_dependent(model.prior[name])],
    }
    values, gaps = checked_observations(observed, model), options.get("on_error") == "record"
    method = Predict(model, _space(model), fit, fit.shape, values, gaps, facts)
    identity = {"the posterior": fit.digest(), "observed": vars(values), **prior_identity(model)}
    code = {"log_likelihood": model.log_likelihood, "simulator": model.simulator}
    settings = {"thin": fit.thin, "vectorized": model.vectorized}
    job = Job(method, settings, {}, identity, code, model=model)
    own, fitted = job.description["model"], partial(described, fit.snapshot.attributes)
    own["circular"] = {**fitted("circular"), **own.get("circular", {})}  # of the copied draws too
    own["correlations"] = sorted({*fitted("correlations"), *own.get("correlations", ())})
    return job


def _for_new_rows(run: Run, data: Any, alone: bool, thin: int, options: RunOptions) -> Job:
    """The job of a family that holds its own model. `alone` says that no other was given."""
    snapshot = snapshot_of(run)
    method = snapshot.attributes["method"]
    if not hasattr(summary_module(snapshot), "PREDICTS_ROWS"):
        raise InputError(
            f"predict needs a model for a run of {method}; only a run of inla takes data. For new "
            "covariates, give the model that has them."
        )
    if data is None or not alone:
        raise InputError(
            f"For a run of {method}, give the new rows as data=…, without model or observed."
        )
    facts: dict[str, Any] = {"fit_text": _fit_text(snapshot), "fit_warnings": run.warnings}
    facts |= {
        "effective_draws": None,
        "drawn": [],
        "derived": [],
        "unconditional": [],
        "unmatched": 0,
    }
    family = family_module(method, "api.prediction")
    return family.prediction_job(snapshot, data, thin, facts, options.get("store"))


def _space(model: Model) -> Space | None:
    """None where the prior's density is not known: a Stan program's, or one that is only drawn."""
    if isinstance(model, ImportedModel) and model.log_likelihood is None:
        return None
    try:
        return space_of(model)
    except InputError:
        if model.log_likelihood is not None:
            raise
        return None


def _fit_text(snapshot: Snapshot) -> list[str]:
    """How the posterior was made: its sentences, but for those on intervals, which name a level."""
    if "fit_text" in snapshot.result:
        return list(snapshot.result["fit_text"])
    with snapshot.reading():
        texts = (summary_module(snapshot).methods_text(snapshot, level) for level in (0.9, 0.95))
        sentences = [one for one, other in zip(*texts, strict=True) if one and one == other]
    return [*sentences, f"That fit had the seed {snapshot.attributes['seed']}."]


def _effective_draws(run: Run, names: list[str]) -> float | None:
    """Of a posterior that was resampled from weights, whose error its draws no longer show."""
    snapshot = snapshot_of(run)
    if "effective_draws" in snapshot.result or "particles/log_weight" not in snapshot:
        return snapshot.result.get("effective_draws")
    table = run.summary()
    own = table[table.index.str.partition("[").get_level_values(0).isin(names)]
    return float(((own["sd"] / own["mcse"]) ** 2).min())


class PosteriorDraws(LinkedRun):
    """Every `thin`-th draw of a run. `names` are the model's parameters that it has."""

    def __init__(self, snapshot: Snapshot, model: Model, thin: int) -> None:
        super().__init__(snapshot, "run", "draws")
        held = [
            name for name in snapshot.names("posterior") if snapshot.length(f"posterior/{name}")
        ]
        self._priors = [own for own in parameters(model) if own.name in held]
        self.names, self.thin = [own.name for own in self._priors], thin
        if not self.names:
            has = f"those of {listed(held)}" if held else "none"
            raise InputError(
                f"run: the model needs posterior draws of {listed(list(model.prior))}, but that "
                f"run of {snapshot.attributes['method']} has {has}."
            )
        for own in self._priors:
            if (shape := snapshot.specs[f"posterior/{own.name}"].shape[2:]) != own.shape:
                raise InputError(
                    f"model: {own.name!r} has shape {own.shape}, but {shape} in the posterior. For "
                    "new groups, add a parameter of another name, whose prior depends on the "
                    "others."
                )
        require_same_labels("model", snapshot, "posterior", model, self.names)
        chains, self._length = snapshot.specs[f"posterior/{self.names[0]}"].shape[:2]
        self.shape = chains, math.ceil(self._length / thin)
        self._whole = [own.name for own in self._priors if own.discrete]

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"_priors": []}

    def _take(self, path: str, start: int, stop: int) -> np.ndarray:
        return self.snapshot.take(path, np.arange(start, min(stop, self.shape[1])) * self.thin)

    def rows(self, group: str, start: int, stop: int) -> Draws:
        specs = {
            name: self.snapshot.specs[f"{group}/{name}"] for name in self.snapshot.names(group)
        }
        with self.snapshot.reading():
            return {
                name: self._take(spec.path, start, stop)
                for name, spec in specs.items()
                if spec.dims[:2] == ("chain", "draw") and spec.length >= self._length
            }

    def parameters(self, start: int, stop: int) -> Draws:
        with self.snapshot.reading():
            found = {name: self._take(f"posterior/{name}", start, stop) for name in self.names}
        return {n: v.astype(np.int64 if n in self._whole else float) for n, v in found.items()}

    def axes(self) -> Mapping[str, Axes]:
        return self.snapshot.labelled_axes("posterior")

    def digest(self) -> str:
        """Of the parameters' draws, each of which must be possible under the model's prior."""
        digest = hashlib.sha256()
        with self.snapshot.reading():
            for own in self._priors:
                for chunk in self.snapshot.scan(f"posterior/{own.name}"):
                    _require_possible(own, chunk)
                    digest.update(chunk.swapaxes(0, 1).tobytes())
        return digest.hexdigest()


def _require_possible(prior: Prior, values: np.ndarray) -> None:
    possible = (prior.lower <= values) & (values <= prior.upper)
    if not (possible := possible & (values % 1 == 0) if prior.discrete else possible).all():
        raise InputError(
            f"model: the posterior has {prior.name} = {values[~possible][0]:g}, which is outside "
            "the support of its prior here. Give it the prior with which it was fitted."
        )
