"""What the pages of datasets and of suites say alike."""

from pathlib import Path
from urllib.parse import quote

from shortbench.data.registry import newest_version
from shortbench.data.spec import DatasetSpec
from shortbench.methods.track import Tier
from shortbench.models.recipe import Recipe, sizes_of
from shortbench.results.tables import Text
from shortbench.results.titles import BACKBONE_TITLES
from shortbench.submissions.entries import Entry

GENERATED = "<!-- Written by `shortbench leaderboard`. Edits are overwritten. -->"
TIED = "≈"

TIER_RULES: dict[Tier, str] = {
    "blind": "The method has no side information, and runs with its defaults.",
    "validated": "The method has no side information. Its hyperparameters, or one of its members, "
    "were chosen on validation data, which may be shifted.",
    "informed": "The method itself sees groups, or shifted data with or without labels.",
}


def page(*parts: str) -> str:
    return "\n\n".join([GENERATED, *filter(None, parts)]) + "\n"


def page_of(spec: DatasetSpec) -> str:
    """From the top of the leaderboards."""
    superseded = newest_version(spec).version > spec.version
    return f"archive/{spec.id}.md" if superseded else f"{spec.id}.md"


def link_to(entry: Entry, root: Path) -> str:
    """Empty for an entry that lies elsewhere."""
    if not entry.folder.is_relative_to(root):
        return ""
    return quote(entry.folder.relative_to(root).as_posix(), safe="/@")


def credit_of(entry: Entry) -> list[str | Text]:
    credit = entry.submission.credit
    notes: list[str | Text] = [credit.authors] if credit.authors else []
    return [*notes, Text("link", link=credit.url)] if credit.url else notes


def unbroken(value: object) -> str:
    return str(value).replace(" ", "\N{NO-BREAK SPACE}")


def no_winner(unbeaten: str) -> str:
    return unbeaten and f"**No entry clearly beats {unbeaten}, so this table has no winner.**"


def model_of(recipe: Recipe) -> str:
    backbone = recipe.backbone
    if backbone in BACKBONE_TITLES:
        backbone = f"{BACKBONE_TITLES[backbone]} ({backbone})"
    if recipe.finetune:
        return f"a fine-tuned {backbone}"
    sizes = sizes_of(recipe)
    model = {
        "lenet": "a LeNet",
        "linear": "a linear layer",
        "mlp": f"an MLP with {sizes.get('depth')} hidden layers of {sizes.get('width')}",
        "wrn": f"a WRN-{sizes.get('depth')}-{sizes.get('width')}",
    }.get(recipe.model, recipe.model)
    model += "" if recipe.activation == "relu" else f" ({recipe.activation})"
    return f"{model} on a frozen {backbone}" if backbone else f"{model}, with no backbone"
