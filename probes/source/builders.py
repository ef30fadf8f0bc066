"""Where a file builds objects, what it passes to a DataLoader, and which options it takes."""

import ast
import re
from collections import defaultdict
from dataclasses import dataclass, field

from trainmon.probes.source.expressions import path_of
from trainmon.probes.source.guards import Guard, guards_in
from trainmon.probes.source.losses import LossNames, losses_in
from trainmon.probes.source.salvage import parse_what_can_be
from trainmon.probes.source.syncs import dotted
from trainmon.probes.source.syntax import HELD_OUT

_FLAG = re.compile(r"--?[A-Za-z][\w-]{0,40}", re.ASCII)


@dataclass
class Builders:
    """Statements that speak of validation or test data are left out."""

    calls: dict[str, list[tuple[int, str]]] = field(default_factory=lambda: defaultdict(list))
    """By the last part of the name that is called: each line, with its function."""
    workers: set[str] = field(default_factory=set)
    """What is passed as `num_workers`, such as `args.workers`. Empty for any other expression."""
    flags: dict[str, str] = field(default_factory=dict)
    """argparse's options, by the attribute that gets their value."""
    assigned: set[str] = field(default_factory=set)
    """Attributes that the code sets from outside their object, and so perhaps over a flag."""
    loader_keywords: set[str] = field(default_factory=set)
    """Of the calls that pass `num_workers` or build a DataLoader. `**` stands for unknown ones."""
    imports: set[str] = field(default_factory=set)
    """The packages, and the names that are taken from them."""
    guards: list[Guard] = field(default_factory=list)
    losses: dict[str, LossNames] = field(default_factory=dict)


def read_builders(source: str) -> Builders:
    found = Builders()
    try:
        tree = parse_what_can_be(source)[0]
        _visit(tree, found, "<module>", held_out=False)
        found.guards = list(guards_in(tree))
        found.losses = losses_in(tree) if "backward" in source else {}
    except (SyntaxError, ValueError, RecursionError):
        return Builders()
    return found


def _visit(node: ast.AST, found: Builders, function: str, held_out: bool) -> None:
    match node:
        case ast.FunctionDef(name=name):
            function, held_out = name, _is_held_out(name)
        case ast.Assign(targets=targets):
            held_out |= any(_is_held_out(dotted(each)) for each in targets)
        case ast.Attribute(owner, name, ast.Store()) if dotted(owner) != "self":
            found.assigned.add(name)
        case ast.Call(ast.Attribute(attr="add_argument")):
            found.flags |= _option(node)
        case ast.Call(ast.Name(id=name) | ast.Attribute(attr=name)) if not held_out:
            found.calls[name].append((node.lineno, function))
            given = (each.value for each in node.keywords if each.arg == "num_workers")
            found.workers.update(map(path_of, given))
            keywords = {each.arg or "**" for each in node.keywords}
            if name == "DataLoader" or "num_workers" in keywords:
                found.loader_keywords |= keywords
        case ast.Import(names):
            found.imports.update(each.name.partition(".")[0] for each in names)
        case ast.ImportFrom(module, names):
            found.imports |= {(module or "").partition(".")[0], *(each.name for each in names)}
    for child in ast.iter_child_nodes(node):
        _visit(child, found, function, held_out)


def _is_held_out(name: str) -> bool:
    return "train" not in name.lower() and HELD_OUT.search(name) is not None


def _option(call: ast.Call) -> dict[str, str]:
    texts = (each.value for each in call.args if isinstance(each, ast.Constant))
    flags = [each for each in texts if isinstance(each, str) and _FLAG.fullmatch(each)]
    if not flags:
        return {}
    flag = next((each for each in flags if each.startswith("--")), flags[0])
    named = (getattr(each.value, "value", None) for each in call.keywords if each.arg == "dest")
    return {str(next(named, flag.lstrip("-").replace("-", "_"))): flag}
