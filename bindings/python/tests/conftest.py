import os
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

# Before the package can read the user's cache.
EMPTY = tempfile.TemporaryDirectory()
os.environ["AUTOTUNE_CACHE"] = os.environ["AUTOTUNE_SYSTEM_CACHE"] = EMPTY.name
# On a busy machine, their spinning threads would decide which variant is faster.
os.environ["OPENBLAS_NUM_THREADS"] = os.environ["OMP_NUM_THREADS"] = "1"

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=int(os.environ.get("EXAMPLES", 400)),
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


class Sandbox:
    """A folder with a cache of its own, in which programs run."""

    def __init__(self, folder):
        self.folder, self.cache = folder, folder / "cache"

    def start(self, *command, **variables):
        environment = {**os.environ, "AUTOTUNE_CACHE": str(self.cache), **variables}
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        return subprocess.Popen(command, cwd=self.folder, env=environment, **pipes)

    def run(self, *command, status=0, **variables):
        with self.start(*command, **variables) as process:
            try:
                out, err = process.communicate(timeout=180)
            finally:
                process.kill()
        assert process.returncode == status, out + err
        return err if status else out

    def autotune(self, *arguments, **options):
        return self.run(Path(sysconfig.get_path("scripts"), "autotune"), *arguments, **options)

    def python(self, code, **options):
        return self.run(sys.executable, "-c", code, **options)


@pytest.fixture
def few_rounds(monkeypatch):
    """It is enough where one variant is many times as fast as the rest."""
    monkeypatch.setenv("AUTOTUNE_MAX_ROUNDS", "3")


@pytest.fixture
def sandbox(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("AUTOTUNE_CACHE", str(tmp_path / "cache"))
    return Sandbox(tmp_path)
