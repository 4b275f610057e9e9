"""What makes two calls the same job."""

from collections.abc import Mapping
from typing import Any

from compstat_dist.engine.fingerprint import Fingerprint
from compstat_dist.engine.shipping import pack, unpack
from compstat_dist.errors import InputError
from compstat_dist.methods.protocol import Method


class Job:
    """A method, and digests of the arguments from which it was built, under the user's names.

    `settings` are JSON values that must not change. `counts` are totals, and targets of stopping
    rules, that may. `data` are compared by value. `code` holds the user's functions, and
    any among the data count as code too.
    """

    def __init__(
        self,
        method: Method,
        settings: Mapping[str, Any],
        counts: Mapping[str, Any],
        data: Mapping[str, Any],
        code: Mapping[str, Any],
    ) -> None:
        self.method, self.settings, self.counts = method, settings, counts
        self.parcel = pack(method, modules=True)
        code = {**code, **{name: one for name, one in data.items() if callable(one)}}
        data = {name: "code" if callable(one) else one for name, one in data.items()}
        self.functions = list(code)
        functions = Fingerprint({name: one for name, one in code.items() if one is not None})
        self.unseeded, self.reseeds = functions.unseeded, functions.reseeds
        self._digests: dict[str, Any] = {
            "data": {name: Fingerprint({name: value}).whole for name, value in data.items()},
            "code": functions.whole,
            "code_parts": functions.parts,
        }

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"method": None}  # it travels in the parcel, with the user's modules

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, method=unpack(state["parcel"].data)[0])

    @property
    def identity(self) -> dict[str, Any]:
        """The root attributes by which a later call is compared with this one."""
        return {
            "method": self.method.name,
            "algorithm_version": self.method.version,
            "settings": {**self.settings, **self.counts},
            "fingerprints": self._digests,
        }

    def same_counts(self, stored: Mapping[str, Any]) -> bool:
        return all(stored["settings"].get(name) == count for name, count in self.counts.items())

    def smaller_counts(self, stored: Mapping[str, Any]) -> list[str]:
        """A phrase for each total that is below the stored run's."""
        return [
            f"{name}={count} is less than the stored {before}"
            for name, count in self.counts.items()
            if isinstance(count, int)
            and isinstance(before := stored["settings"].get(name), int)
            and count < before
        ]

    def differences(self, stored: Mapping[str, Any], seed: int | None) -> list[str]:
        """How the stored job differs from this one, code apart."""
        if stored["method"] != self.method.name:
            return [f"it is a run of {stored['method']}, not of {self.method.name}"]
        if stored["algorithm_version"] != self.method.version:
            return [f"another version of the {self.method.name} algorithm began it"]
        found = [
            f"{name} was {stored['settings'].get(name)!r} and is now {value!r}"
            for name, value in self.settings.items()
            if stored["settings"].get(name) != value
        ]
        if seed is not None and seed != stored["seed"]:
            found.append(f"seed was {stored['seed']} and is now {seed}")
        changed = _changed(stored["fingerprints"]["data"], self._digests["data"])
        return found + [f"{name} differs" for name in changed]

    def changed_code(self, stored: Mapping[str, Any]) -> list[str]:
        """The functions and globals that differ from the stored job's."""
        if stored["fingerprints"]["code"] == self._digests["code"]:
            return []
        parts = _changed(stored["fingerprints"]["code_parts"], self._digests["code_parts"])
        return parts or self.functions

    def require_same(
        self, stored: Mapping[str, Any], location: str, seed: int | None, allow_changed_code: bool
    ) -> None:
        if found := self.differences(stored, seed):
            raise InputError(
                f"store: {location} holds a different job: {'; '.join(found)}. "
                "Name another store, or replace this one with overwrite."
            )
        if not allow_changed_code and (changed := self.changed_code(stored)):
            raise InputError(
                f"store: {location} was written by different code or with different data: "
                f"{', '.join(changed)} changed. Name another store, replace this one with "
                "overwrite, or, if the results are the same, resume with allow_changed_code."
            )


def _changed(before: Mapping[str, str], now: Mapping[str, str]) -> list[str]:
    return [name for name in {**now, **before} if before.get(name) != now.get(name)]
