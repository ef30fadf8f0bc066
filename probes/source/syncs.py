"""Code that makes the host wait for the GPU if its tensors are there. Source cannot show that."""

import ast
from collections.abc import Iterator

from trainmon.frameworks.pattern import Pattern

PACKING = Pattern("torch/nn/utils/rnn.py")
"""It copies the order of a batch's rows between the host and the device."""
TORCH_WITH_SYNCS = Pattern(
    (
        "torch/nn/utils/clip_grad.py",
        "torch/nn/utils/rnn.py",
        "torch/nn/modules/_functions.py",
        "torch/nn/modules/adaptive.py",
        "torch/optim/_adafactor.py",
        "torch/optim/asgd.py",
        "torch/optim/lbfgs.py",
        "torch/optim/swa_utils.py",
    )
)
"""The files of torch that are read, since only the line tells their waits from their launches.

Adam and its like read only their count of steps, which they keep on the host.
"""

_READS_BACK = {
    *("item", "cpu", "tolist", "synchronize", "nonzero", "argwhere", "masked_select"),
    *("unique", "unique_consecutive", "bincount", "equal", "allclose", "is_nonzero"),
}
_CONVERSIONS = {"float", "int", "bool", "math.isnan", "math.isfinite", "math.isinf"}
_CHECKS_ITS_RESULT = {"inv", "inverse", "cholesky", "solve", "svd", "eig", "eigh", "pinv"}
_MASKS = {"isnan", "isinf", "isfinite", "bool", "eq", "ne", "gt", "ge", "lt", "le", "logical_and"}
_REDUCTIONS = {"any", "all", "sum", "mean", "max", "min", "norm", "abs", "std"}
_HOST_MODULES = {"np", "numpy", "scipy", "pd", "random", "os", "time", "cv2"}
_MASK_NAMES = ("mask", "keep", "valid")


def sync_in_call(call: ast.Call) -> str | None:
    """How to name the sync, if the call is one."""
    path = dotted(call.func)
    if path in _CONVERSIONS:
        return f"{path}()"
    if not isinstance(call.func, ast.Attribute) or path.partition(".")[0] in _HOST_MODULES:
        return None
    method, keywords = call.func.attr, {each.arg for each in call.keywords}
    given = [*call.args, *(each.value for each in call.keywords)]
    syncs = (
        (method in _READS_BACK and "non_blocking" not in keywords)
        or (method == "to" and any(getattr(each, "value", None) == "cpu" for each in given))
        or (method == "one_hot" and len(given) == 1 and bool(call.args))  # It counts the classes.
        or (method == "repeat_interleave" and "output_size" not in keywords and _by_tensor(call))
    )
    if syncs:
        return f".{method}()"
    of_torch = path.startswith("torch.") and (
        method in _CHECKS_ITS_RESULT
        or (method == "where" and len(given) == 1)
        or (method in ("tensor", "as_tensor") and "device" in keywords)
    )
    return f"{path}()" if of_torch else None


def implicit_syncs(node: ast.AST) -> Iterator[tuple[int, str]]:
    """The syncs without a call, by the lines that Python versions report for them."""
    if isinstance(node, ast.If | ast.IfExp | ast.While | ast.Assert):
        for operand in filter(_may_be_a_tensor, _operands(node.test)):
            keyword = {ast.While: "while", ast.Assert: "assert"}.get(type(node), "if")
            yield from ((line, f"{keyword} on a tensor") for line in {node.lineno, operand.lineno})
    elif isinstance(node, ast.Subscript):
        indices = node.slice.elts if isinstance(node.slice, ast.Tuple) else [node.slice]
        if any(map(_is_a_mask, indices)):
            yield node.lineno, "indexing by a mask"


def captures_a_step(source: str) -> bool:
    """Whether a file records a CUDA graph and calls backward, so that a replay may be a step."""
    return ".backward" in source and (".CUDAGraph" in source or ".capture_begin" in source)


def dotted(node: ast.expr) -> str:
    """`a.b.c`, or nothing for any other expression."""
    if isinstance(node, ast.Attribute):
        return (owner := dotted(node.value)) and f"{owner}.{node.attr}"
    return node.id if isinstance(node, ast.Name) else ""


def _by_tensor(call: ast.Call) -> bool:
    repeats = call.args[dotted(call.func).startswith("torch.") :][:1]
    return not any(isinstance(each, ast.Constant) for each in repeats)


def _operands(test: ast.expr) -> Iterator[ast.expr]:
    if isinstance(test, ast.BoolOp):
        yield from (operand for value in test.values for operand in _operands(value))
    elif isinstance(test, ast.UnaryOp) and isinstance(test.op, ast.Not):
        yield from _operands(test.operand)
    else:
        yield test


def _may_be_a_tensor(node: ast.expr) -> bool:
    """A test of plain numbers looks the same, but takes no time and never lets go of the GIL."""
    match node:
        case ast.Compare(
            left, [ast.Lt() | ast.LtE() | ast.Gt() | ast.GtE() | ast.Eq() | ast.NotEq()], [right]
        ):
            sides = (left, right)
            return any(map(_may_be_a_tensor, sides)) and all(map(_is_numeric, sides))
        case ast.Call(ast.Attribute(attr=method) as function):
            on_the_host = dotted(function).partition(".")[0] in _HOST_MODULES
            return method in _MASKS | _REDUCTIONS and not on_the_host
    return isinstance(node, ast.Name | ast.Subscript | ast.Attribute)


def _is_numeric(node: ast.expr) -> bool:
    if isinstance(node, ast.Constant):
        return isinstance(node.value, int | float)
    if isinstance(node, ast.BinOp):
        return (
            not isinstance(node.op, ast.Mod) and _is_numeric(node.left) and _is_numeric(node.right)
        )
    return _is_numeric(node.operand) if isinstance(node, ast.UnaryOp) else _may_be_a_tensor(node)


def _is_a_mask(index: ast.expr) -> bool:
    match index:
        case ast.Compare() | ast.UnaryOp(ast.Invert()):
            return True
        case ast.BinOp(left, ast.BitAnd() | ast.BitOr(), right):
            return _is_a_mask(left) or _is_a_mask(right)
        case ast.Call(ast.Attribute(owner, method)):
            return method in _MASKS or _is_a_mask(owner)
        case ast.Subscript(value):
            return _is_a_mask(value)
    return any(word in dotted(index).rpartition(".")[2].lower() for word in _MASK_NAMES)
