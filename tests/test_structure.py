"""Rules about the shape of the source, and that each check can fail."""

import ast
from pathlib import Path

import numpy as np
import pytest
from scipy.sparse.csgraph import connected_components

PACKAGE = Path(__file__).parent.parent / "src" / "sojourn"
PIECES = ("sojourn.model.families", "sojourn.model.chains", "sojourn.model.latents")
PARAMETERS = {"layout", "params", "point", "draws"}


def parsed(package):
    """Each module's name and syntax tree."""
    trees = {}
    for path in sorted(package.rglob("*.py")):
        parts = path.relative_to(package.parent).with_suffix("").parts
        trees[".".join(parts).removesuffix(".__init__")] = ast.parse(path.read_text("utf-8"))
    return trees


def within(module, *packages):
    return any(f"{module}.".startswith(f"{package}.") for package in packages)


def imported(tree, trees):
    """The modules named by any import: at the top, in a function or under TYPE_CHECKING."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, "imports are absolute"
            for alias in node.names:
                module = f"{node.module}.{alias.name}"
                yield module if module in trees else node.module


def circles(trees):
    """The modules that can reach themselves through others."""
    imports = [set(imported(tree, trees)) for tree in trees.values()]
    _, groups = connected_components(
        np.array([[name in own for name in trees] for own in imports]), connection="strong"
    )
    return {name for name, group in zip(trees, groups, strict=True) if sum(groups == group) > 1}


def outside_the_model(trees):
    for module, tree in trees.items():
        if not within(module, "sojourn.model"):
            yield from ((module, node) for node in ast.walk(tree))


def last_name(node):
    return getattr(node, "id", None) or getattr(node, "attr", None)


def calls(node, *names):
    return isinstance(node, ast.Call) and last_name(node.func) in names


def compared_classes(node):
    """The expressions that this node compares a value's class with."""
    if calls(node, "isinstance", "issubclass"):
        return node.args[1:]
    if isinstance(node, ast.MatchClass):
        return [node.cls]
    if isinstance(node, ast.Compare):
        sides = [node.left, *node.comparators]
        if any(calls(side, "type") or last_name(side) == "__class__" for side in sides):
            return sides
    return []


def classes(tree):
    return {node.name for node in ast.walk(tree) if isinstance(node, ast.ClassDef)}


def piece_names(tree, pieces, trees):
    """What a module calls the pieces' classes: their names and aliases, less any namesakes."""
    names = pieces - classes(tree)
    for node in ast.walk(tree):
        if isinstance(node, ast.ImportFrom):
            for alias in (alias for alias in node.names if alias.name in pieces):
                foreign = node.module not in trees or alias.name in classes(trees[node.module])
                if foreign and not within(node.module, *PIECES):
                    names.discard(alias.name)
                else:
                    names.add(alias.asname or alias.name)
    for node in tree.body:
        joins = isinstance(node, ast.Assign) and isinstance(node.value, ast.Tuple | ast.BinOp)
        if joins and names & set(map(last_name, ast.walk(node.value))):
            names |= set(map(last_name, node.targets)) - {None}
    return names


def class_tests(trees):
    """Where a piece's class is tested outside the model."""
    pieces = set().union(*(classes(trees[name]) for name in trees if within(name, *PIECES)))
    names = {module: piece_names(tree, pieces, trees) for module, tree in trees.items()}
    return {
        f"{module}: {last_name(part)}"
        for module, node in outside_the_model(trees)
        for compared in compared_classes(node)
        for part in ast.walk(compared)
        if last_name(part) in names[module]
    }


def holds_parameters(node):
    if calls(node, "keys"):
        return holds_parameters(node.func.value)
    if calls(node, "set", "list", "tuple"):
        return any(map(holds_parameters, node.args))
    if isinstance(node, ast.BoolOp):
        return any(map(holds_parameters, node.values))
    return last_name(node) in PARAMETERS


def sought_names(node):
    """The literal names that this node looks for among parameters."""
    if isinstance(node, ast.Compare) and isinstance(node.ops[0], ast.In | ast.NotIn):
        sides = node.left, node.comparators[0]
    elif isinstance(node, ast.BinOp) and isinstance(node.op, ast.BitAnd):
        sides = node.left, node.right
    else:
        return
    for sought, among in (sides, sides[::-1]):
        if holds_parameters(among):
            for part in getattr(sought, "elts", [sought]):
                if isinstance(part, ast.Constant) and isinstance(part.value, str):
                    yield part.value


def guesses(trees):
    """Where a piece is guessed from a parameter's name outside the model."""
    return {
        f"{module}: {name}"
        for module, node in outside_the_model(trees)
        for name in sought_names(node)
    }


@pytest.fixture(scope="module")
def source():
    return parsed(PACKAGE)


def test_no_files_import_each_other_in_a_circle(source):
    assert sorted(circles(source)) == []


def test_nothing_outside_the_model_tests_the_class_of_a_piece(source):
    assert sorted(class_tests(source)) == []


def test_nothing_outside_the_model_guesses_a_piece_from_a_parameter_s_name(source):
    assert sorted(guesses(source)) == []


def example(code, module="sojourn.report"):
    files = {
        "sojourn.model.families.bell": "class Bell: ...",
        "sojourn.first": "from sojourn.second import thing",
        "sojourn.second": "import sojourn.report",
    }
    return {name: ast.parse(text) for name, text in (files | {module: code}).items()}


@pytest.mark.parametrize(
    "code",
    [
        "import sojourn.first",
        "def later():\n    from sojourn import first",
        "if TYPE_CHECKING:\n    from sojourn.first import Thing",
    ],
)
def test_a_circle_is_found(code):
    assert circles(example(code)) == {"sojourn.first", "sojourn.second", "sojourn.report"}
    assert not circles(example(code, "sojourn.elsewhere"))


@pytest.mark.parametrize(
    "code",
    [
        "isinstance(piece, Bell)",
        "isinstance(piece, int | bell.Bell)",
        "type(piece) is Bell",
        "type(piece) in (int, Bell)",
        "match piece:\n    case Bell(): ...",
        "from sojourn.model.families.bell import Bell as Curve\nisinstance(piece, Curve)",
        "KINDS = (Bell, int)\nisinstance(piece, KINDS)",
    ],
)
def test_a_test_of_a_piece_s_class_is_found(code):
    assert class_tests(example(code))
    assert not class_tests(example(code, "sojourn.model.pieces"))
    assert not class_tests(example(code.replace("Bell", "Path")))


@pytest.mark.parametrize(
    "code",
    [
        "'drift' in model.layout",
        "'drift' not in params",
        "'drift' in estimate.point.keys()",
        "'drift' in (estimate.draws or {})",
        "{'drift'} & set(estimate.point)",
    ],
)
def test_a_guess_from_a_name_is_found(code):
    assert guesses(example(code)) == {"sojourn.report: drift"}
    assert not guesses(example(code, "sojourn.model.pieces"))
    assert not guesses(example(code.replace("'drift'", "name")))
