"""Where a platform lacks something, one sentence says so."""

import subprocess
import sys

import pytest


@pytest.mark.parametrize("line", ["serve", "demo", "worker", "backup x.tar"])
def test_the_service_says_that_it_does_not_run_on_windows(line, tmp_path):
    script = (
        "import platform, sys; from emigauge.cli import main; "
        "platform.system, sys.modules['fcntl'] = lambda: 'Windows', None; main()"
    )
    command = [sys.executable, "-c", script, *line.split(), "--data-dir", tmp_path]
    done = subprocess.run(command, capture_output=True, text=True)
    (sentence,) = done.stderr.splitlines()
    assert (done.returncode, "does not run on Windows" in sentence) == (1, True)


def test_xgboost_without_openmp_names_the_cure(tmp_path, monkeypatch):
    from ml.errors import RefusalError

    (tmp_path / "xgboost.py").write_text("raise ValueError('Library not loaded: libomp.dylib')")
    monkeypatch.syspath_prepend(tmp_path)
    for name in ("xgboost", "ml.records.stack.boosting"):
        monkeypatch.delitem(sys.modules, name, raising=False)
    with pytest.raises(RefusalError, match="brew install libomp"):
        import ml.records.stack.boosting  # noqa: F401
