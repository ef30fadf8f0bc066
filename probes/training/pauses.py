"""Tells what a block of the training loop does, from its syntax and the functions that it calls."""

import ast
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial

from trainmon.probes.cpython.frames import Frames, Scope
from trainmon.probes.cpython.memory import Unreadable
from trainmon.probes.source.expressions import path_of, truth_of
from trainmon.probes.source.guards import is_by_modulo
from trainmon.probes.source.syntax import HELD_OUT
from trainmon.probes.training.paths import follow, number_at
from trainmon.probes.training.reach import reach_of
from trainmon.schema.setup import PauseKind

_SAVES_A_MODEL = {"save_pretrained", "save_state", "save_model", "save_file", "save_checkpoint"}
_DRAWS = {"savefig", "save_image", "add_histogram", "add_figure", "add_image", "add_images"}
_WITHOUT_GRADIENTS = {"no_grad", "inference_mode"}
_EVALUATES = re.compile(r"(?i)evaluat|validat")
_SIZED = ("str", "list", "tuple", "dict")


class Blocks:
    """Those of one frame."""

    def __init__(self, frames: Frames, scope: Scope) -> None:
        self._frames, self._objects, self._scope = frames, frames.objects, scope
        self.number: Callable[[str], int | None] = partial(number_at, frames.objects, scope)

    def holds(self, test: ast.expr) -> bool | None:
        return truth_of(test, self.number, self._truth)

    def pauses_in(self, block: list[ast.stmt]) -> dict[PauseKind, list[ast.stmt]]:
        """The statements that surely run with the block, by what they do."""
        found: dict[PauseKind, list[ast.stmt]] = {}
        is_evaluating = False
        for statement in self._certain(block):
            match statement:
                case ast.Expr(ast.Call(ast.Attribute(attr="eval" | "train" as mode), [])):
                    is_evaluating = mode == "eval"
                case _:
                    for kind in self._kinds_of(statement, is_evaluating):
                        found.setdefault(kind, []).append(statement)
        return found

    def _certain(self, block: list[ast.stmt]) -> Iterator[ast.stmt]:
        """A test by a modulo has an interval of its own."""
        for statement in block:
            if isinstance(statement, ast.Try):
                yield from self._certain(statement.body)
            elif not isinstance(statement, ast.If):
                yield statement
            elif not is_by_modulo(statement.test):
                holds = self.holds(statement.test)
                branch = [] if holds is None else statement.body if holds else statement.orelse
                yield from self._certain(branch)

    def _kinds_of(self, statement: ast.stmt, is_evaluating: bool) -> Iterator[PauseKind]:
        calls = [each for each in ast.walk(statement) if isinstance(each, ast.Call)]
        called = {
            getattr(each.func, "attr", None) or getattr(each.func, "id", "") for each in calls
        }
        functions = [self._function(path) for each in calls if (path := path_of(each.func))]
        names = called | reach_of(self._frames, functions).own_names
        first, last = statement.lineno, statement.end_lineno or statement.lineno
        is_running = first <= self._scope.line <= last
        if "backward" in names or (is_running and isinstance(statement, ast.For | ast.While)):
            return
        is_own_work = bool(names - called) or isinstance(statement, ast.For | ast.With)
        by_name = any(HELD_OUT.search(each) or _EVALUATES.search(each) for each in called)
        runs_aside = "eval" in names or (is_evaluating and bool(names & _WITHOUT_GRADIENTS))
        is_a_pass = is_evaluating and isinstance(statement, ast.For)
        if is_own_work and (runs_aside or by_name or is_a_pass):
            yield "validation"
        elif names & _DRAWS:
            yield "logging"
        if names & _SAVES_A_MODEL or names >= {"save", "state_dict"} or self._saves(calls):
            yield "checkpoint"

    def _saves(self, calls: list[ast.Call]) -> bool:
        return any(path_of(each.func) == "torch.save" for each in calls)

    def _function(self, path: str) -> int:
        """The function or method at a path, beneath any decorator."""
        objects, (owner, _, name) = self._objects, path.rpartition(".")
        with suppress(Unreadable):
            found = follow(objects, self._scope, path)
            if not found and owner and (holder := follow(objects, self._scope, owner)):
                found = objects.class_attribute(holder, name)
            if objects.kind(found).name == "function":
                return objects.attribute(found, "__wrapped__") or found
        return 0

    def _truth(self, path: str) -> bool | None:
        objects = self._objects
        with suppress(Unreadable):
            kind = objects.kind(address := follow(objects, self._scope, path))
            if kind.name in ("bool", "int", "NoneType"):
                return bool(objects.integer(address))
            if kind.name in _SIZED:
                return objects.memory.word(address + 16) > 0
            # Any other object may be a tensor, or have a length.
            return True if kind.is_heap_type and "Tensor" not in kind.bases else None
        return None
