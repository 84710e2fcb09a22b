"""Which torch `scripts/install` asks for. A stand-in for pip notes its calls, and has no index."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PIP = '#!/bin/sh\necho "$@" >> calls\ncase "$*" in *index*) exit 1;; esac\n'


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere PyPI's torch has no CUDA")
@pytest.mark.parametrize("gpu", ["", "1"])
def test_it_tries_the_cpu_build_unless_a_gpu_is_wanted_and_installs_once(tmp_path, gpu):
    shutil.copytree(ROOT / "scripts", tmp_path / "scripts")
    shutil.copy(ROOT / "pyproject.toml", tmp_path)
    (programs := tmp_path / ".venv/bin").mkdir(parents=True)
    for name, script in {"pip": PIP, "python": "#!/bin/sh\n"}.items():
        (programs / name).write_text(script)
        (programs / name).chmod(0o755)
    for _ in range(2):
        subprocess.run([tmp_path / "scripts/install"], env=os.environ | {"GPU": gpu}, check=True)
    calls = (tmp_path / "calls").read_text()
    assert ("/whl/cpu torch==" in calls, "uninstall" in calls) == (not gpu, bool(gpu))
    assert calls.count("install --editable .\n") == 1
