"""Domains, for the methods that compare the same class across them."""

from torch import Tensor

import shortbench as sb


def training_domains(task: sb.Task) -> Tensor:
    """Where the groups are pairs of a class and an attribute, in order of class, each example's
    attribute. Otherwise its group."""
    group, per_class = task.train.metadata["group"], task.num_groups // task.num_classes
    if per_class and (group // per_class == task.train.labels).all():
        return group % per_class
    return group
