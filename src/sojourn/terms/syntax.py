"""The formula language: what may be written, and which products of factors it stands for.

Formulaic expands the operators between terms. What stands inside a term is checked against a
short list here and walked as a tree, so no text ever reaches `eval`.
"""

import ast
import re
from functools import lru_cache
from typing import TypeAlias

from sojourn.errors import ModelError
from sojourn.lazy import IMPORTING

Term: TypeAlias = tuple[str, ...]  # factors to multiply; none for the constant

ELEMENTWISE = ("I", "abs", "exp", "log", "log10", "log1p", "log2", "sqrt")
# Each gives several columns, so it must be a whole factor. Its options are literals.
BASES = {
    "C": ("reference",),
    "bs": ("df", "degree"),
    "cr": ("df",),
    "cycle": ("period", "harmonics"),
}
ARITHMETIC = (ast.Add, ast.Sub, ast.Mult, ast.Div, ast.Pow, ast.USub, ast.UAdd)
COMPARISONS = (ast.Lt, ast.LtE, ast.Gt, ast.GtE, ast.Eq, ast.NotEq)

# These bound the depth of a syntax tree, and the 2^n terms that crossings expand to.
LONGEST_FACTOR = 300
MOST_CROSSINGS = 14

NAME = r"[^\W\d][\w.]*"
WORD = re.compile(
    rf"""`(?P<quoted>[^`]+)`|"[^"]*"|'[^']*'|[\d.]+(?:[eE][-+]?\d+)?|{NAME}\s*(?:\(|=(?!=))"""
    rf"|(?P<bare>{NAME})"
)
ALIAS = re.compile(r"\b_((?:[0-9a-f]{2})+)_\b")


def disguise(text: str) -> str:
    """Spell every column's name as an identifier, so that any name survives the parsers."""

    def alias(word: re.Match[str]) -> str:
        name = word["quoted"] or word["bare"]
        return f"_{name.encode().hex()}_" if name else word[0]

    return WORD.sub(alias, text)


def reveal(text: str) -> str:
    """Undo `disguise`, with backticks where a name needs them."""

    def spelling(alias: re.Match[str]) -> str:
        name = bytes.fromhex(alias[1]).decode()
        return name if re.fullmatch(NAME, name) else f"`{name}`"

    return ALIAS.sub(spelling, text)


def column_of(node: ast.Name) -> str:
    """The data column that a name in a factor's tree stands for."""
    return bytes.fromhex(node.id.strip("_")).decode()


def columns_in(tree: ast.expr) -> tuple[str, ...]:
    """The data columns that a factor reads."""
    names = (node for node in ast.walk(tree) if isinstance(node, ast.Name))
    return tuple(dict.fromkeys(column_of(node) for node in names if ALIAS.fullmatch(node.id)))


def basis_of(tree: ast.expr) -> tuple[str | None, ast.expr, dict[str, object]]:
    """A factor's basis (None if it is one plain value), its argument and its options."""
    match tree:
        case ast.Call(ast.Name(name), [argument, *rest], keywords) if name in BASES:
            given = [*zip(BASES[name], rest, strict=False), *((k.arg, k.value) for k in keywords)]
            options: dict[str, object] = {
                key: node.value
                for key, node in given
                if key in BASES[name] and key and isinstance(node, ast.Constant)
            }
            if len(options) != len(rest) + len(keywords):
                raise ModelError(
                    f"`{reveal(ast.unparse(tree))}` is not understood: `{name}` takes a column "
                    f"and plain values for {' and '.join(BASES[name])}."
                )
            return name, argument, options
    return None, tree, {}


def _check(node: ast.expr) -> None:
    inside: list[ast.expr]
    match node:
        case ast.Name(name) if ALIAS.fullmatch(name):
            inside = []
        case ast.Constant(int() | float()):
            inside = []
        case ast.Compare(ast.Name() as name_node, [ast.Eq() | ast.NotEq()], [ast.Constant(str())]):
            inside = [name_node]
        case ast.Compare(left, [operator], [right]) if isinstance(operator, COMPARISONS):
            inside = [left, right]
        case ast.BinOp(left, arithmetic, right) if isinstance(arithmetic, ARITHMETIC):
            inside = [left, right]
        case ast.UnaryOp(sign, operand) if isinstance(sign, ARITHMETIC):
            inside = [operand]
        case ast.Call(ast.Name(name), [argument], []) if name in ELEMENTWISE:
            inside = [argument]
        case _:
            raise ModelError(
                f"`{reveal(ast.unparse(node))}` is not allowed in a formula. Use columns, numbers, "
                f"+ - * / **, comparisons and {', '.join(ELEMENTWISE)}; and, outermost, "
                f"{', '.join(BASES)}."
            )
    for child in inside:
        _check(child)


@lru_cache(maxsize=1024)
def tree_of(factor: str) -> ast.expr:
    """A factor's syntax tree, holding nothing but what is allowed."""
    if len(factor) > LONGEST_FACTOR:
        raise ModelError(f"A term is longer than {LONGEST_FACTOR} characters. Make it a column.")
    try:
        tree = ast.parse(disguise(factor).strip(), mode="eval").body
    except (SyntaxError, ValueError) as error:
        raise ModelError(f"The term `{factor}` cannot be read.") from error
    _check(basis_of(tree)[1])
    if not columns_in(tree):
        raise ModelError(f"The term `{factor}` names no column.")
    return tree


def _refuse_arithmetic(text: str) -> None:
    """Between terms, `dose**2` and `age - 60` would quietly mean `dose` and `age`."""
    with IMPORTING:
        from formulaic.parser.algos.tokenize import tokenize

    tokens = list(tokenize(text))
    operators = "".join(token.token for token in tokens if token.kind.value == "operator")
    numbers = {token.token for token in tokens if token.kind.value == "value"}
    if set(operators) - set("+*:") or "**" in (t.token for t in tokens) or numbers - {"0", "1"}:
        raise ModelError(
            "terms are joined by +, : and * alone. Put arithmetic inside I(), as in I(dose**2), "
            "and an unusual column name inside backticks"
        )
    if len(operators.replace("+", "")) > MOST_CROSSINGS:
        raise ModelError(f"it has more than {MOST_CROSSINGS} interactions")


@lru_cache(maxsize=256)
def parse(formula: str, role: str) -> tuple[Term, ...]:
    """A formula's terms, lowest order first. The constant is there only if `1` was written."""
    text = disguise(formula)
    parts = dict.fromkeys(part.strip() for part in text.split("+"))
    if all(part == "1" or ALIAS.fullmatch(part) for part in parts):  # spares a slow import
        return tuple(sorted((() if part == "1" else (reveal(part),) for part in parts), key=len))

    with IMPORTING:
        from formulaic.errors import FormulaicError
        from formulaic.parser import DefaultFormulaParser

    try:
        _refuse_arithmetic(text)
        terms = DefaultFormulaParser(include_intercept=False).get_terms(text).root
    except (FormulaicError, SyntaxError, ModelError) as error:
        cause = reveal(str(error).splitlines()[0]).rstrip(".")
        raise ModelError(f"`{role}={formula!r}` cannot be read: {cause}.") from None
    products = (tuple(reveal(f.expr) for f in term.factors if f.expr != "1") for term in terms)
    return tuple(sorted(dict.fromkeys(products), key=len))
