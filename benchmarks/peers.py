"""An environment of a peer's own, under build/."""

import subprocess
import sys
import sysconfig
import venv
from pathlib import Path


def python_with(name: str, requirements: list[str]) -> str:
    environment = Path(__file__).parents[1] / "build" / name
    python, ready = str(environment / "bin" / "python"), environment / "ready"
    if not ready.exists():
        venv.create(environment, clear=True)
        # It falls back on this environment's packages, so both sides run one build of torch, and none is downloaded.
        packages = Path(sysconfig.get_path("purelib", vars={"base": str(environment)}))
        (packages / "fallback.pth").write_text(sysconfig.get_path("purelib"))
        subprocess.run([python, "-m", "pip", "install", "--quiet", *requirements], check=True, stdout=sys.stderr)
        ready.touch()
    return python
