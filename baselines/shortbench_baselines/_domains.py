"""Domains, for the methods that compare the same class across them."""

from torch import Tensor

import shortbench as sb


def training_domains(task: sb.Task, *columns: str) -> Tensor:
    """Returns the first of the metadata `columns` that the dataset has, or else its groups.

    Groups that pair a class with an attribute, in order of class, give that attribute.
    """
    metadata = task.train.metadata
    for column in columns:
        if column in metadata:
            return metadata[column]
    group, per_class = metadata["group"], task.num_groups // task.num_classes
    if per_class and (group // per_class == task.train.labels).all():
        return group % per_class
    return group
