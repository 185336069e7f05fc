"""Puts the submissions' JSON into the wheel, so that `shortbench table` has the published rows."""

from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class PublishedResults(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version == "editable":
            return
        for file in Path(self.root).glob("leaderboards/submissions/*/*/submission.json"):
            inside = Path("shortbench", file.relative_to(self.root))
            build_data["force_include"][str(file)] = inside.as_posix()
