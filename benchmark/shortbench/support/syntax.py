"""What a source file says, without its comments, docstrings and layout.

The digest is the same on every version of Python, which neither bytecode nor `ast.dump` is.
"""

import ast
import hashlib
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)


class Syntax(NamedTuple):
    digest: str
    imports: tuple[str, ...] = ()
    """Every name that it may import, inside functions too. A relative one starts with dots."""
    globals_read: frozenset[str] = frozenset()
    """The global names that its functions read, and that none of them assigns to."""
    strings: frozenset[str] = frozenset()
    """The literal ones, but for those that a `Literal` type lists."""


def syntax_of(file: Path) -> Syntax:
    """Raises OSError or SyntaxError. A compiled module has only the digest of its bytes."""
    content = file.read_bytes()
    return _parse(content) if file.suffix == ".py" else Syntax(hashlib.sha256(content).hexdigest())


@lru_cache(maxsize=4096)
def _parse(content: bytes) -> Syntax:
    tree = ast.parse(content)
    shape = hashlib.sha256("".join(_tokens(tree)).encode()).hexdigest()
    declared = {name for n in ast.walk(tree) if isinstance(n, ast.Global) for name in n.names}
    read = frozenset(_globals_read(tree)) - declared
    return Syntax(shape, tuple(_imports(tree)), read, frozenset(_strings(tree)))


def _tokens(tree: ast.AST) -> Iterator[str]:
    """Empty fields are left out, since each version of Python adds some."""
    pending: list[Any] = [tree]
    while pending:
        node = pending.pop()
        if isinstance(node, ast.Constant):
            yield f"{node.value!a} "
        elif isinstance(node, ast.JoinedStr):
            parts = [part for part in node.values if getattr(part, "value", None) != ""]
            yield "JoinedStr "
            pending.append(parts)
        elif isinstance(node, ast.AST):
            fields = sorted((k, v) for k, v in ast.iter_fields(node) if v not in (None, []))
            yield f"{type(node).__name__}({','.join(key for key, _ in fields)}) "
            pending += [value for _, value in fields]
        elif isinstance(node, list):
            items = [item for item in node if not _is_prose(item)]
            yield f"[{len(items)}] "
            pending += items
        else:
            yield f"{node!a} "


def _is_prose(node: Any) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def _imports(tree: ast.AST) -> Iterator[str]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = "." * node.level + (f"{node.module}." if node.module else "")
            yield from (base + alias.name for alias in node.names)


def _globals_read(tree: ast.AST) -> Iterator[str]:
    pending = [tree]
    while pending:
        node = pending.pop()
        if isinstance(node, _FUNCTIONS):
            yield from _free_names(node)
        else:
            pending += ast.iter_child_nodes(node)


def _free_names(function: ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda) -> set[str]:
    """Those that it reads and does not bind, with those of the functions inside it."""
    read, bound = set(), {n.arg for n in ast.walk(function.args) if isinstance(n, ast.arg)}
    pending: list[ast.AST] = (
        [*function.body] if isinstance(function.body, list) else [function.body]
    )
    while pending:
        node = pending.pop()
        if isinstance(node, _FUNCTIONS):
            read |= _free_names(node)
            pending.append(node.args)
        elif isinstance(node, ast.Name):
            (read if isinstance(node.ctx, ast.Load) else bound).add(node.id)
        else:
            pending += ast.iter_child_nodes(node)
    return read - bound


def _strings(tree: ast.AST) -> Iterator[str]:
    hints = (node for node in ast.walk(tree) if _is_literal_type(node))
    in_hints = {node for hint in hints for node in ast.walk(hint)}
    for node in ast.walk(tree):
        if isinstance(node, ast.Constant) and isinstance(node.value, str) and node not in in_hints:
            yield node.value


def _is_literal_type(node: ast.AST) -> bool:
    return isinstance(node, ast.Subscript) and getattr(node.value, "id", None) == "Literal"
