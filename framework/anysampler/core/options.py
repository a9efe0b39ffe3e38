"""Typed, validated options: all that an instance of a model, prior, discrepancy or sampler holds."""

import copy
import inspect
from dataclasses import dataclass, field
from functools import cache
from typing import Annotated, Any, ClassVar, Self, get_type_hints

import numpy as np

from anysampler.core.errors import InputError, unknown

REQUIRED: Any = inspect.Parameter.empty


@dataclass(frozen=True)
class Option:
    default: Any = REQUIRED
    doc: str = ""
    keyword_only: bool = False
    bounds: dict[str, float] = field(default_factory=dict)


def option(default: Any = REQUIRED, doc: str = "", *, keyword_only: bool = False, **bounds: float) -> Any:
    """Declare an option with its help text and bounds (``gt``, ``ge``, ``lt``, ``le``, ``min_length``)."""
    return Option(default, doc, keyword_only, bounds)


class Options:
    """Every annotated class attribute is an option: ``rate: float = 0.5`` or ``= option(0.5, "help")``."""

    declared: ClassVar[dict[str, Option]] = {}
    _positional: ClassVar[list[str]] = []
    _constants: ClassVar[frozenset[str]] = frozenset()

    def __init_subclass__(cls) -> None:
        annotations = inspect.get_annotations(cls)
        cls._constants |= {name for name, hint in annotations.items() if "ClassVar" in str(hint)}
        declared: dict[str, Option] = {}
        for base in reversed(cls.__bases__):
            declared |= getattr(base, "declared", {})
        for name in [*annotations, *(name for name in declared if name in vars(cls))]:
            if name in cls._constants or name.startswith("_"):
                continue
            value = vars(cls).get(name, REQUIRED)
            if not isinstance(value, Option):
                inherited = declared.get(name, Option())
                value = Option(value, inherited.doc, inherited.keyword_only, inherited.bounds)
            declared[name] = value
            setattr(cls, name, value.default)
        cls.declared = declared
        cls._positional = [name for name, spec in declared.items() if not spec.keyword_only]

    def __init__(self, /, *values: Any, **named: Any) -> None:
        cls = type(self)
        given = dict(zip(cls._positional, values, strict=False))
        if len(values) > len(given) or not given.keys().isdisjoint(named):
            raise InputError(f"{cls.__name__} takes {', '.join(cls._positional) or 'no values'}, once each.")
        for name, value in (given | named).items():
            if name not in cls.declared:
                raise unknown("option", name, cls.declared)
            setattr(self, name, self._validated(name, value))
        for name in cls.declared:
            if getattr(self, name) is REQUIRED:
                raise InputError(f"{cls.__name__} needs a value for {name!r}.")
        self.validate()

    def validate(self) -> None:
        """Raise `InputError` if the options contradict each other."""

    def options(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.declared}

    def replace(self, **changes: Any) -> Self:
        """A copy with some options changed. The new values are trusted."""
        changed = copy.copy(self)
        vars(changed).update(changes)
        return changed

    def _validated(self, name: str, value: Any) -> Any:
        cls: Any = type(self)
        if isinstance(value, np.ndarray | np.generic):
            value = value.tolist()
        try:
            valid = _adapter(cls, name).validate_python(value)
        except ValueError as error:
            reasons = dict.fromkeys(problem["msg"] for problem in error.errors())  # type: ignore[attr-defined]
            raise InputError(f"{name} = {value!r}: {'; or '.join(list(reasons)[:3]).lower()}.") from None
        if isinstance(value, bool) and not isinstance(valid, bool):
            raise InputError(f"{name} = {value!r}: it takes a number, not true or false.")
        return valid

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and all(
            np.array_equal(mine, theirs) if np.ndarray in (type(mine), type(theirs)) else mine == theirs
            for mine, theirs in ((getattr(self, name), getattr(other, name)) for name in self.declared)
        )

    def __repr__(self) -> str:
        shown = (
            f"{name}={value.tolist() if isinstance(value, np.ndarray) else value!r}"
            for name, value in self.options().items()
            if value is not self.declared[name].default
        )
        return f"{type(self).__name__}({', '.join(shown)})"


@cache
def _adapter(cls: type[Options], name: str) -> Any:
    from pydantic import ConfigDict, Field, TypeAdapter

    bounds: dict[str, Any] = cls.declared[name].bounds
    hint = get_type_hints(cls, include_extras=True)[name]
    config = ConfigDict(allow_inf_nan=False, arbitrary_types_allowed=True, coerce_numbers_to_str=True)
    bounded: Any = Annotated[hint, Field(**bounds)]
    return TypeAdapter(bounded, config=config)
