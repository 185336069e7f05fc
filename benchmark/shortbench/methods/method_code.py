"""What a method's results are keyed on, and the files that a submission shows for it."""

from shortbench.methods.method import Method
from shortbench.methods.method_files import code_of
from shortbench.methods.registry import name_of, package_of
from shortbench.support.code import Code
from shortbench.support.errors import UsageError
from shortbench.support.files import json_digest


def code_digest(cls: type[Method]) -> str | None:
    """Returns None for a script's method, which is never reused."""
    code = code_of(cls)
    return None if code is None else digest_of(cls, code)


def digest_of(cls: type[Method], code: Code) -> str:
    return json_digest([cls.__name__, code.digest()])


def source_files(cls: type[Method]) -> dict[str, bytes]:
    """Returns the bytes that the class's runs are made from, at the paths that they need in order
    to import one another. Its file comes first. A package's method has none."""
    code = code_of(cls)
    if code is None:
        raise UsageError(
            f"{name_of(cls)} was defined, imported or changed by a script, so no file can stand "
            "for it. Put it in a file, and name that file as the method."
        )
    if package_of(cls):
        return {}
    files = {}
    for name, (file, content) in code.sources.items():
        folders = name.split(".")[: None if file.name == "__init__.py" else -1]
        files["/".join(["source", *folders, file.name])] = content
    return files
