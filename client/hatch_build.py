"""The package lies beside this folder in a clone, and inside it in an sdist."""

from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class IncludePackage(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        root = Path(self.root)
        home = root if (root / "PKG-INFO").exists() else root.parent
        build_data["force_include"][str(home / "emigauge")] = "emigauge"
