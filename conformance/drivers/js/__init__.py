"""Starts the driver of the JS port, from npm or from a built local copy."""

from __future__ import annotations

import shutil
from pathlib import Path

from ...registry import NotInstalled, cache_dir, install

HERE = Path(__file__).parent


def command(local: Path | None) -> list[str]:
    node = shutil.which("node")
    if node is None:
        raise NotInstalled("node is not on the PATH")
    package = local.resolve() if local else _from_npm()
    if not (package / "dist" / "index.js").is_file():
        raise NotInstalled(f"{package} has no dist/index.js: name the port's package, once built")
    return [node, str(HERE / "driver.mjs"), str(package)]


def _from_npm() -> Path:
    folder = cache_dir("js")
    shutil.copy(HERE / "package.json", folder)
    npm = shutil.which("npm") or "npm"
    install(npm, "install", "--ignore-scripts", "--no-audit", "--prefer-offline", cwd=folder)
    return folder / "node_modules" / "toolnexus"
