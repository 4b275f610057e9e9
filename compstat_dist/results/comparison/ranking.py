"""`compare`: which criterion applies, and what all criteria share."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from compstat_dist.arguments import flag
from compstat_dist.errors import InputError, suggestion, warn
from compstat_dist.results.comparison.aic import by_aic, has_aic
from compstat_dist.results.comparison.evidence import by_evidence, has_evidence
from compstat_dist.results.comparison.loo import by_loo, has_loo
from compstat_dist.results.comparison.scores import by_score, scores_of
from compstat_dist.results.run import Run, as_run, snapshot_of

if TYPE_CHECKING:
    import pandas as pd

_HAS = {"evidence": has_evidence, "loo": has_loo, "aic": has_aic}
_NEEDS = {
    "evidence": "Use a method whose summary has a log_evidence row, such as nested_sampling or smc",
    "loo": "It needs each observation's log-likelihood: use predict, or mcmc with pointwise=True",
    "aic": "Use maximum_likelihood",
}


def compare(
    runs: Mapping[str, Any], by: str | None = None, *, test: bool = False
) -> "pd.DataFrame":
    """Compare models of the same data. `runs` maps names to runs, or to their stores.

    The DataFrame has a row a name, the best first. Its columns depend on `by`:

    - `"evidence"`: `log_evidence`, its `mcse`, the `log_bayes_factor` against the best, and the
      model's `probability` if all were equally likely before.
    - `"loo"`: `elpd_loo` by Pareto-smoothed importance sampling, its `se` and `mcse`, `p_loo`, the
      `elpd_diff` from the best with its standard error `dse`, and the largest `pareto_k`.
      Runs of `inla` have their own estimates, and no `pareto_k`.
    - `"aic"`: `aic`, `aic_diff`, the Akaike `weight`, `bic`, `log_likelihood` and `parameters`.
      With `test`, each model is tested by its likelihood ratio against the next smaller one, which
      must be nested in it.
    - A score of `cross_validate`: that score, its `se`, and its `diff` from the best with `dse`.
      The runs must have the same folds, as they do with the same seed.

    Left out, `by` is the first of those that all the runs have. If that is the evidence, the rows
    keep the order of `runs`.

    >>> import compstat_dist as cs
    >>> from scipy import stats
    >>> def fit(prior):
    ...     model = cs.Model({"p": prior}, simulator=lambda t, rng: rng.binomial(10, t["p"]))
    ...     return cs.abc_rejection(model, 8, epsilon=0, seed=1)
    >>> table = compare({"any": fit(stats.uniform()), "fair": fit(stats.beta(1e6, 1e6))})
    >>> table["probability"].round(1).to_dict()
    {'any': 0.7, 'fair': 0.3}
    """
    if not isinstance(runs, Mapping) or len(runs) < 2:
        raise InputError('compare takes two runs or more by name, as in {"a": run, "b": other}.')
    opened = {name: as_run(f"runs[{name!r}]", run) for name, run in runs.items()}
    criterion = _criterion(opened, by)
    if flag("test", test) and criterion != "aic":
        raise InputError('test is the likelihood-ratio test, which goes with by="aic" only.')
    if criterion == "evidence":
        table = by_evidence(opened)
        table = (
            table
            if by is None
            else table.sort_values("log_evidence", ascending=False, kind="stable")
        )
    elif criterion == "aic":
        table = by_aic(opened, test)
    else:
        table = by_loo(opened) if criterion == "loo" else by_score(opened, criterion)
    for name, run in opened.items():
        if warnings := run.warnings:
            warn(f"The {criterion} of {name!r} comes from a doubtful run. {' '.join(warnings)}")
    return table


def _criteria(run: Run) -> list[str]:
    return [name for name, has in _HAS.items() if has(run)] or scores_of(snapshot_of(run))


def _criterion(runs: Mapping[str, Run], by: Any) -> str:
    offered = {name: _criteria(run) for name, run in runs.items()}
    first, *others = offered.values()
    shared = [one for one in first if all(one in own for own in others)]
    if (by is None and shared) or (isinstance(by, str) and by in shared):
        return by or shared[0]
    known = list(dict.fromkeys([*(one for own in offered.values() for one in own), *_HAS]))
    if by is not None and not (isinstance(by, str) and by in known):
        raise InputError(f"by cannot be {by!r}. {suggestion(by, known)}")
    wanted = by or known[0]
    name = next(name for name, own in offered.items() if wanted not in own)
    method = snapshot_of(runs[name]).attributes["method"]
    mends = [_NEEDS.get(wanted, "Use cross_validate, with that among its scoring")]
    mends += [f'Or compare by="loo". {_NEEDS["loo"]}'] * (by is None and not any(offered.values()))
    raise InputError(f"{name!r} is a run of {method}, which gives no {wanted}. {'. '.join(mends)}.")
