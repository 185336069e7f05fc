"""The command that starts a new method."""

import re
from importlib.resources import files
from pathlib import Path
from string import Template
from typing import Annotated

from typer import Argument, Option

from shortbench.support.errors import UsageError


def new_method(
    name: Annotated[str, Argument(help="Letters, digits and underscores, as in my_method.")],
    package: Annotated[
        bool, Option("--package", help="Write an installable plugin with a test.")
    ] = False,
) -> None:
    """Write a working method to start from."""
    from shortbench.methods.registry import METHODS
    from shortbench.support.files import write_atomically, writing_to

    name = name.removesuffix(".py")
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9]*([_-][A-Za-z0-9]+)*", name):
        raise UsageError(f"{name!r} cannot name a file and a class. Use a name such as my_method.")
    if name in METHODS.names():
        raise UsageError(f"There is already a method named {name}. Choose another name.")
    words = re.split("[_-]", name)
    values = {
        "name": name,
        "cls": "".join(word[0].upper() + word[1:] for word in words)
        + "Method" * (words[-1] != "method"),
        "package": "_".join(["shortbench", *words]).lower(),
        "distribution": "-".join(["shortbench", *words]).lower(),
    }
    target = Path(values["distribution"] if package else f"{name}.py")
    if target.exists():
        raise UsageError(f"{target} exists already, and is left as it is.")
    templates = {target: "method.py"}
    steps = [f"shortbench evaluate --method {target}"]
    if package:
        templates = {
            target / "pyproject.toml": "pyproject.toml",
            target / values["package"] / "__init__.py": "method.py",
            target / "tests" / f"test_{values['package']}.py": "test.py",
        }
        steps = [f"pip install --editable ./{target}", f"shortbench evaluate --method {name}"]
    with writing_to(Path.cwd(), "cd"):
        for path, template in templates.items():
            text = (
                files("shortbench.cli").joinpath("templates", f"{template}.txt").read_text("utf-8")
            )
            write_atomically(path, Template(text).substitute(values).encode())
    print("\n  ".join([f"Wrote {target}. Next:", *steps]))
