"""Taking a job to another process, wherever its method and its dataset were defined."""

import io
import pickle
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from types import ModuleType
from typing import Any

import cloudpickle

from shortbench.methods.method_files import class_in, is_baseline
from shortbench.methods.running import clean_copy
from shortbench.runs.job import Job
from shortbench.runs.plan import Experiment
from shortbench.support.errors import UsageError
from shortbench.support.libraries import file_of, users_modules
from shortbench.support.scripts import module_name
from shortbench.support.watching import ORIGINS, is_untouched


@contextmanager
def packing() -> Iterator[Callable[[Job], bytes]]:
    """Yields a function whose result `pickle.loads` turns back into the job.

    What a script has defined or imported travels as it is in memory.
    """
    registered = cloudpickle.list_registry_pickle_by_value()
    modules = [
        module
        for name, module in users_modules().items()
        if name == module.__name__ and name not in registered and not _can_be_imported(module)
    ]
    with ExitStack() as stack:
        for module in modules:
            cloudpickle.register_pickle_by_value(module)
            stack.callback(cloudpickle.unregister_pickle_by_value, module)
        yield _pack


def _can_be_imported(module: ModuleType) -> bool:
    """Returns whether importing it in another process gives the same."""
    if module.__name__ == module_name(Path(file_of(module))):
        return False
    return is_untouched(module) or (module not in ORIGINS and is_baseline(module.__name__))


def _pack(job: Job) -> bytes:
    content = io.BytesIO()
    try:
        _Pickler(content).dump(job)
    except (pickle.PicklingError, TypeError, RuntimeError) as error:
        raise UsageError(
            f"The method or the dataset of {job} refers to something that cannot be copied to "
            f"another process ({error}). Make that inside `fit` or the builder, or drop `jobs`."
        ) from error
    return content.getvalue()


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, part: Any) -> Any:
        if isinstance(part, Experiment) and part.code is not None:
            fields = vars(part) | {"method": part.method.model_dump_json(round_trip=True)}
            return _experiment, (type(part.method).__name__, fields)
        return super().reducer_override(part)


def _experiment(name: str, fields: dict[str, Any]) -> Experiment:
    """Its method is made from the very sources that were keyed."""
    cls = class_in(clean_copy(fields["code"]).module, name)
    fields["method"] = cls.model_validate_json(fields["method"])
    return Experiment(**fields)
