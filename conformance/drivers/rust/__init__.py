"""Builds and starts the driver of the Rust port, on the published crate or a local copy."""

from __future__ import annotations

import json
import os
import shutil
from pathlib import Path

from ...registry import cache_dir, install

HERE = Path(__file__).parent


def command(local: Path | None) -> list[str]:
    folder = cache_dir("rust") / ("local" if local else "published")
    target = Path(os.environ.get("CARGO_TARGET_DIR") or folder / "target").resolve()
    shutil.copytree(HERE / "src", folder / "src", dirs_exist_ok=True)
    for name in ("Cargo.toml", "Cargo.lock"):
        shutil.copy2(HERE / name, folder)
    source = "--locked"
    if local:
        path = json.dumps(str(local.resolve()), ensure_ascii=False)
        source = f"--config=patch.crates-io.toolnexus.path={path}"
        # Until then, the lock file keeps cargo on the published version.
        install("cargo", "update", source, "toolnexus", cwd=folder)
    install("cargo", "build", source, "--target-dir", target, cwd=folder)
    return [str(target / "debug" / "toolnexus-conformance-driver")]
