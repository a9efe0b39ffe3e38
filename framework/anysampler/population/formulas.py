"""Reading a formula. formulaic expands it into terms, but evaluates nothing, since it would run any code and
run folders store formulas. An expression is made only of what `Expression` knows.
"""

import ast
import re
from collections.abc import Callable, Iterator, Mapping
from functools import cache
from itertools import combinations
from typing import Any

import numpy as np

from anysampler.core.arrays import Array
from anysampler.core.errors import InputError

_MOST_CHARACTERS, _MOST_TOKENS, _MOST_CROSSINGS = 500, 80, 10
_FUNCTIONS: dict[str, Callable[[Array], Array]] = {
    "log": np.log,
    "log2": np.log2,
    "log10": np.log10,
    "exp": np.exp,
    "sqrt": np.sqrt,
    "abs": np.abs,
}
_STANDARDISING = ("center", "scale")
_ARITHMETIC = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.Pow: np.power,
}
_COMPARISONS = {
    ast.Lt: np.less,
    ast.LtE: np.less_equal,
    ast.Gt: np.greater,
    ast.GtE: np.greater_equal,
    ast.Eq: np.equal,
    ast.NotEq: np.not_equal,
}
_ALLOWED = (
    "A formula has only columns, numbers, + - * / ** and comparisons inside I(), the functions "
    f"{', '.join([*_FUNCTIONS, *_STANDARDISING])}, and C(column) or C(column, contr.treatment('level'))."
)

Moments = dict[str, tuple[float, float]]
"""The mean and sd that each `center` or `scale` found in the fitted table."""
_Evaluate = Callable[[Mapping[str, Array], Moments], Any]


class Expression:
    """One factor of a term: a column, a function of columns, or either of them as levels."""

    def __init__(self, text: str, is_column: bool) -> None:
        self.text = text
        self.variables: list[str] = []
        self.categorical = False
        self.reference: str | None = None
        self._quoted = [text] if is_column else re.findall("`([^`]*)`", text)
        names = (f"_quoted_{at}" for at in range(len(self._quoted)))
        source = next(names) if is_column else re.sub("`[^`]*`", lambda _: next(names), text)
        self._node = ast.parse(source.strip(), mode="eval").body
        match self._node:
            case ast.Call(ast.Name("C"), [inner, *contrast], keywords):
                self.categorical, self._node = True, inner
                self._read_contrast([*contrast, *(it.value for it in keywords)])
        self.column = self._column(self._node)
        """Its column, if it does no arithmetic."""
        self._compiled(self._node)
        if not self.variables:
            raise InputError(f"{text} names no column.")

    def __call__(self, columns: Mapping[str, Array], moments: Moments) -> Array:
        with np.errstate(all="ignore"):
            return np.asarray(self._compiled(self._node)(columns, moments))

    def _read_contrast(self, arguments: list[ast.expr]) -> None:
        match arguments:
            case []:
                return
            case [
                ast.Call(function, [ast.Constant(level)], [])
                | ast.Call(function, [], [ast.keyword("base" | "reference", ast.Constant(level))])
            ] if ast.unparse(function) in ("contr.treatment", "Treatment"):
                self.reference = label(level)
                return
        raise InputError(
            f"cannot use {self.text}. Effects are differences from a reference level, which is chosen as in "
            "C(group, contr.treatment('control'))."
        )

    def _column(self, node: ast.expr) -> str | None:
        """R's names have dots in them."""
        if not isinstance(node, ast.Name | ast.Attribute) or not re.fullmatch(r"[\w.]+", ast.unparse(node)):
            return None
        quoted = re.fullmatch(r"_quoted_(\d+)", name := ast.unparse(node))
        return self._quoted[int(quoted[1])] if quoted and int(quoted[1]) < len(self._quoted) else name

    def _compiled(self, node: ast.expr) -> _Evaluate:
        if (name := self._column(node)) is not None:
            self.variables += [name] * (name not in self.variables)
            return lambda columns, moments: columns[name]
        match node:
            case ast.Constant(str(value)):
                return lambda columns, moments: np.array(value)
            case ast.Constant(int(number) | float(number)):
                return lambda columns, moments: np.array(float(str(+number)))
            case ast.Call(ast.Name("I"), [inner], []) | ast.UnaryOp(ast.UAdd(), inner):
                return self._compiled(inner)
            case ast.UnaryOp(ast.USub(), inner):
                return self._applied(np.negative, inner)
            case ast.BinOp(left, operator, right) if type(operator) in _ARITHMETIC:
                return self._applied(_ARITHMETIC[type(operator)], left, right)
            case ast.Compare(left, [test], [right]) if type(test) in _COMPARISONS:
                return self._compared(_COMPARISONS[type(test)], self._compiled(left), self._compiled(right))
            case ast.Call(ast.Name(called) | ast.Attribute(ast.Name("np"), called), [inner], []):
                if called in _FUNCTIONS:
                    return self._applied(_FUNCTIONS[called], inner)
                if called in _STANDARDISING:
                    return self._standardised(ast.unparse(node), inner, called == "scale")
        raise InputError(f"cannot use {self.text}. {_ALLOWED}")

    def _applied(self, function: Callable[..., Array], *nodes: ast.expr) -> _Evaluate:
        parts = list(map(self._compiled, nodes))

        def evaluate(columns: Mapping[str, Array], moments: Moments) -> Array:
            values = [it(columns, moments) for it in parts]
            for text in (it for it in values if it.dtype.kind == "U"):
                raise InputError(f"{self.text} does arithmetic on text, such as {str(text.flat[0])!r}.")
            return function(*(it.astype(float) for it in values))

        return evaluate

    def _compared(self, test: Callable[..., Array], left: _Evaluate, right: _Evaluate) -> _Evaluate:
        def evaluate(columns: Mapping[str, Array], moments: Moments) -> Array:
            sides = [left(columns, moments), right(columns, moments)]
            if sum(it.dtype.kind == "U" for it in sides) == 1:
                raise InputError(f"{self.text} compares text with a number.")
            return test(*sides)

        return evaluate

    def _standardised(self, key: str, node: ast.expr, scaled: bool) -> _Evaluate:
        inner = self._applied(np.positive, node)

        def evaluate(columns: Mapping[str, Array], moments: Moments) -> Array:
            x = inner(columns, moments)
            if key not in moments:
                moments[key] = x.mean(), x.std(ddof=1) if scaled else 1.0
            return (x - moments[key][0]) / moments[key][1]

        return evaluate


@cache
def terms_of(formula: str) -> list[tuple[Expression, ...]]:
    """Each term's factors, without the intercept."""
    from formulaic import Formula
    from formulaic.errors import FormulaicError

    try:
        _require_plain(formula)
        terms = [tuple(term.factors) for term in Formula(formula)]
        if [it.expr for term in terms[:1] for it in term] != ["1"]:
            raise InputError(f"{formula!r} drops the intercept, which is the population's mean.")
        found = [
            tuple(Expression(it.expr, it.eval_method.value == "lookup") for it in term) for term in terms[1:]
        ]
    except (FormulaicError, SyntaxError, RecursionError) as error:
        raise InputError(f"cannot read the formula {formula!r}: {str(error).splitlines()[0]}") from None
    _require_lower_terms([[it.text for it in term] for term in found])
    return found


def expressions_of(formula: str) -> Iterator[Expression]:
    return (it for term in terms_of(formula) for it in term)


def variables_of(formula: str) -> list[str]:
    return [name for it in expressions_of(formula) for name in it.variables]


def label(value: object) -> str:
    return str(int(value)) if isinstance(value, float) and value.is_integer() else str(value)


def _require_plain(formula: str) -> None:
    from formulaic.parser.algos.tokenize import tokenize

    tokens = list(tokenize(formula[:_MOST_CHARACTERS]))
    operators = "".join(it.token for it in tokens if it.kind and it.kind.value == "operator")
    if re.search("[~|]", operators):
        raise InputError(f'write {formula!r} as terms alone, such as "group + age". People vary already.')
    if "^" in operators or any(it.token.startswith("**") for it in tokens):
        raise InputError(f"in {formula!r}, write a square as I(age**2), and an interaction as a * b.")
    if (
        len(formula) > _MOST_CHARACTERS
        or len(tokens) > _MOST_TOKENS
        or operators.count("*") > _MOST_CROSSINGS
    ):
        raise InputError(f"the formula {formula[:40]!r}... is too long. Leave some terms out.")


def _require_lower_terms(terms: list[list[str]]) -> None:
    """R recodes an interaction that lacks them. With centred columns, it would be another model than R's."""
    present = set(map(frozenset, terms))
    for term in (it for it in terms if len(it) > 1):
        for lower in combinations(term, len(term) - 1):
            if frozenset(lower) not in present:
                raise InputError(
                    f"the interaction {':'.join(term)} needs {':'.join(lower)} too. Write {' * '.join(term)}."
                )
