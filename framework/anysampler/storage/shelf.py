"""A study's fits. The first are held whole, and the others leave their bulk on disk until it is read."""

import json
import secrets
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

from anysampler.core.arrays import Array
from anysampler.fitting.fit import Fit
from anysampler.planning.paths import holds_paths
from anysampler.storage.codec import storable
from anysampler.storage.store import Store

_HELD_BYTES = 2**25
_FINGERPRINT_BYTES = 20_000
"""About what one takes in memory."""
_BULKY = ("draws", "scores", "prior_draws", "fingerprint")


class _Unread(Mapping[str, Any]):
    """A stored dict, which reads a value each time that it is asked for. A copy or a pickle is a dict."""

    __slots__ = ("_read", "_text")

    def __init__(self, read: Callable[[str], Any], outline: dict[str, Any]) -> None:
        self._read, self._text = read, json.dumps(dict(outline.get("$dict", outline)))

    def __getitem__(self, name: str) -> Any:
        return self._read(json.dumps(json.loads(self._text)[name]))

    def __contains__(self, name: object) -> bool:
        return name in json.loads(self._text)

    def __iter__(self) -> Iterator[str]:
        return iter(json.loads(self._text))

    def __len__(self) -> int:
        return len(json.loads(self._text))

    def __or__(self, other: Mapping[str, Any]) -> dict[str, Any]:
        return {**self, **other}

    def __reduce__(self) -> Any:
        return dict, (list(self.items()),)


class _ShelvedFit(Fit):
    """Whatever `replace` makes of one has its own `terms`, and counts its own draws."""

    _rest: Mapping[str, Any]

    class _Terms:
        def __get__(self, fit: "_ShelvedFit", owner: type) -> Array | None:
            return fit._rest["terms"]

    terms = _Terms()

    @cached_property
    def count(self) -> int:
        return super().count


class Shelf:
    """With no store, fits that are not held whole go to a temporary one."""

    def __init__(self, store: Store | None) -> None:
        self._store, self._room, self._shelved = store, _HELD_BYTES, False

    def fits(self) -> dict[int, Fit]:
        """Those that have been saved, by their place in the study."""
        if self._store is None:
            return {}
        fits = {}
        with self._store.explained():
            for index, text in self._store.texts("fit"):
                if self._room > 0:
                    fits[index] = self._held(_fit(self._store.part("fit", index, hash(text), text)))
                else:
                    fits[index] = self._outlined(index, text)
        return fits

    def put(self, fits: Mapping[int, Fit]) -> dict[int, Fit]:
        """Save these in place of their checkpoints, and give what to keep of them."""
        kept = {}
        if self._store is None and self._room <= 0:
            self._store = Store(None, writing=True)
        if self._store is None or not fits:
            return {index: self._held(fit) for index, fit in fits.items()}
        records = [("fit", index, _record(fit)) for index, fit in fits.items()]
        texts = self._store.write([*records, *(("checkpoint", index, None) for index in fits)])
        for (index, fit), text in zip(fits.items(), texts, strict=True):
            kept[index] = (
                self._held(fit) if self._room > 0 else self._outlined(index, text, resolved=fit.resolved)
            )
        return kept

    def outlive_store(self) -> None:
        """Call this before the store closes, for the fits to stay readable."""
        if self._store and self._shelved:
            self._store = self._store.reader()

    def _held(self, fit: Fit) -> Fit:
        arrays = [*fit.draws.values(), *fit.scores.values(), *fit.prior_draws.values(), fit.terms]
        self._room -= _FINGERPRINT_BYTES + sum(x.nbytes for x in arrays if x is not None)
        return fit

    def _outlined(self, index: int, text: str, **known: Any) -> Fit:
        read, outline = partial(self._part, index, hash(text)), json.loads(text)
        if not outline["draws"]:
            return replace(_fit(read(text)), **known)
        self._shelved = True
        unread = {name: _Unread(read, outline.pop(name, {})) for name in _BULKY}
        rest = _Unread(read, {"terms": outline.pop("terms", None)})
        fit = _fit(read(json.dumps(outline)) | unread | known, _ShelvedFit)
        del vars(fit)["terms"]
        vars(fit)["_rest"] = rest
        return fit

    def _part(self, index: int, mark: int, text: str) -> Any:
        assert self._store
        return self._store.part("fit", index, mark, text)


def _fit(record: dict[str, Any], kind: type[Fit] = Fit) -> Fit:
    return kind(**{name: value for name, value in record.items() if name != "stamp"})


def _record(fit: Fit) -> dict[str, Any]:
    """Derived options that cannot be stored, or shared, are derived again when they are needed.

    The stamp sets its JSON apart from that of any other fit, however alike.
    """
    kept = storable(fit.resolved) and not holds_paths(fit.resolved)
    return vars(fit) | {"resolved": fit.resolved if kept else None, "stamp": secrets.token_hex(8)}
