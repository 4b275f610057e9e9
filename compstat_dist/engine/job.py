"""What makes two calls the same job."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

from compstat_dist.engine.code.fingerprint import Fingerprint
from compstat_dist.engine.code.fingerprint_v1 import FingerprintV1
from compstat_dist.engine.code.shipping import pack, unpack
from compstat_dist.errors import InputError
from compstat_dist.inference.method import Method
from compstat_dist.models.axes import Labelling
from compstat_dist.models.data_digests import data_digests
from compstat_dist.models.description import describe_model
from compstat_dist.models.model import Model, labelling_of

_SCHEME = 2  # of the fingerprints; the first had no number
_NAMED = 12  # changes, in one message


class Job:
    """A method, and digests of the arguments from which it was built, under the user's names.

    `settings` are JSON values that must not change. `counts` are totals, and targets of stopping
    rules, that may. `data` are compared by value. `code` holds the user's functions, and
    any among the data count as code too.

    `data_v1` replaces those of the data that version 0.1.0 gave otherwise. A job whose run
    `feeds_others` stores its digests under that version too, since theirs include them. The
    run is described by its `model`, if it has one, and labelled by it too unless by a `labelling`.
    """

    def __init__(
        self,
        method: Method,
        settings: Mapping[str, Any],
        counts: Mapping[str, Any],
        data: Mapping[str, Any],
        code: Mapping[str, Any],
        data_v1: Mapping[str, Any] | None = None,
        feeds_others: bool = False,
        model: Model | None = None,
        labelling: Labelling | None = None,
    ) -> None:
        self._data_v1, self.feeds_others = data_v1 or {}, feeds_others
        self.method, self.settings, self.counts = method, settings, counts
        code = {**code, **{name: one for name, one in data.items() if callable(one)}}
        self.description = {} if model is None else {"model": describe_model(model)}
        self.labelling = labelling or (Labelling() if model is None else labelling_of(model))
        self.functions = list(code)
        self._code = {name: one for name, one in code.items() if one is not None}
        self._data = {name: "code" if callable(one) else one for name, one in data.items()}

    def seal(self) -> None:
        """Copy and digest the arguments as they are now. Only an inline run does without."""
        self.payload = pack(self.method.for_workers(), modules=True)
        functions = Fingerprint(self._code)
        self.unseeded, self.reseeds = functions.unseeded, functions.reseeds
        self._digests: dict[str, Any] = {
            "scheme": _SCHEME,
            "data": {name: Fingerprint({name: one}).exact for name, one in self._data.items()},
            "code": functions.whole,
            "code_parts": functions.parts,
            "numbers": functions.numbers,
            "paths": functions.paths,
            "details": f"{functions.exact} {functions.memos}",
        }
        if "log_likelihood" in self._code:
            self._digests["arrays"] = data_digests(functions.variables)

    @cached_property
    def _digests_v1(self) -> dict[str, Any]:
        functions = FingerprintV1(self._code)
        given = {**self._data, **self._data_v1}
        data = {name: FingerprintV1({name: one}).whole for name, one in given.items()}
        return {"data": data, "code": functions.whole, "code_parts": functions.parts}

    def __getstate__(self) -> dict[str, Any]:
        """The method travels with the user's modules. Copies digest otherwise."""
        fed = self.method.for_workers() is not self.method
        method = pack(self.method, modules=True) if fed else self.payload
        older = {"_digests_v1": self._digests_v1, "method": method}
        return vars(self) | older | {"_code": None, "_data": None, "_data_v1": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, method=unpack(state["method"].data)[0])

    @property
    def identity(self) -> dict[str, Any]:
        """The root attributes by which a later call is compared with this one."""
        older = {"v1": self._digests_v1} if self.feeds_others else {}
        return {
            "method": self.method.name,
            "algorithm_version": self.method.version,
            "settings": {**self.settings, **self.counts},
            "fingerprints": self._digests | older,
        }

    def same_counts(self, stored: Mapping[str, Any]) -> bool:
        return all(stored["settings"].get(name) == count for name, count in self.counts.items())

    def smaller_counts(self, stored: Mapping[str, Any]) -> dict[str, str]:
        """A phrase for each total that is below the stored run's, by its name."""
        return {
            name: f"{name}={count} is less than the stored {before}"
            for name, count in self.counts.items()
            if isinstance(count, int)
            and isinstance(before := stored["settings"].get(name), int)
            and count < before
        }

    def same_algorithm(self, stored: Mapping[str, Any]) -> bool:
        return bool(stored["algorithm_version"] == self.method.version)

    def differences(self, stored: Mapping[str, Any], seed: int | None) -> list[str]:
        """How the stored job differs from this one, code apart."""
        if stored["method"] != self.method.name:
            return [f"it is a run of {stored['method']}, not of {self.method.name}"]
        if not self.same_algorithm(stored) and not self._is_answered_by(stored):
            return [f"another version of the {self.method.name} algorithm began it"]
        found = [
            f"{name} was {stored['settings'].get(name)!r} and is now {value!r}"
            for name, value in self.settings.items()
            if stored["settings"].get(name) != value
        ]
        if seed is not None and seed != stored["seed"]:
            found.append(f"seed was {stored['seed']} and is now {seed}")
        changed = _changed(stored["fingerprints"]["data"], self._like(stored)["data"])
        return found + [f"{name} differs" for name in changed]

    def _is_answered_by(self, stored: Mapping[str, Any]) -> bool:
        """Whether the stored run is at its end, and this job asks for no more."""
        capped = stored["status"] == "partial" and stored["result"].get("capped")
        smaller = self.smaller_counts(stored)
        return (stored["status"] == "complete" or bool(capped)) and all(
            name in smaller or stored["settings"].get(name) == count
            for name, count in self.counts.items()
        )

    def _like(self, stored: Mapping[str, Any]) -> dict[str, Any]:
        """This job's digests, under the scheme of the stored ones."""
        return self._digests if "scheme" in stored["fingerprints"] else self._digests_v1

    def changed_code(self, stored: Mapping[str, Any]) -> str:
        """The functions and variables that differ from the stored job's, in words; or nothing."""
        before, now = stored["fingerprints"], self._like(stored)
        names = []
        if before["code"] != now["code"]:
            names = _changed(before["code_parts"], now["code_parts"]) or list(self.functions)
        for name, forms in now.get("paths", {}).items():
            if name not in names and not any(map(str.__eq__, forms, before["paths"].get(name, ()))):
                names.append(name)
        old, new = before.get("numbers", {}), now.get("numbers", {})
        words = [f"{n} (from {old[n]} to {new[n]})" if n in old and n in new else n for n in names]
        more = f" and {len(words) - _NAMED} more" if len(words) > _NAMED else ""
        return ", ".join(words[:_NAMED]) + more

    def differs_in_detail(self, stored: Mapping[str, Any]) -> bool:
        """Whether a folder, a dict's order or a cached value differs, which may not matter."""
        return bool(stored["fingerprints"].get("details") != self._like(stored).get("details"))

    def require_same(
        self, stored: Mapping[str, Any], location: str, seed: int | None, allow_changed_code: bool
    ) -> None:
        if found := self.differences(stored, seed):
            raise InputError(
                f"store: {location} holds a different job: {'; '.join(found)}. "
                "Name another store, or replace this one with overwrite."
            )
        if not allow_changed_code and (changed := self.changed_code(stored)):
            raise refusal(location, f"{changed} changed")


def refusal(location: str, cause: str) -> InputError:
    return InputError(
        f"store: {location} was written by different code or with different data: {cause}. Name "
        "another store, or replace this one with overwrite. If the change does not bear on the "
        "results, as a start time does not, resume with allow_changed_code."
    )


def _changed(before: Mapping[str, str], now: Mapping[str, str]) -> list[str]:
    return [name for name in {**now, **before} if before.get(name) != now.get(name)]
