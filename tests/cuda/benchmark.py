"""Tests of benches/cuda/run.py, with made-up times in place of autotune and its peers. `.ci/cuda` runs them."""

from __future__ import annotations

import contextlib
import io
import json
import os
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path
from typing import Any
from unittest import mock

import gpu_machine
import run

TIMED = {"source": "tuned", "median_ms": 0.5, "floor": {"memory_ms": 0.5, "arithmetic_ms": 0.4}}


def peer(*times: float | Exception) -> mock.Mock:
    """Makes a peer that gives these times, and then 3 ms."""
    return mock.Mock(return_value=mock.Mock(time_ms=mock.Mock(side_effect=[*times, *[3.0] * 99])))


class Script(unittest.TestCase):
    def setUp(self) -> None:
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.check_peer = self.enterContext(mock.patch.object(run.Benchmark, "check_peer"))

    def main(self, words: str, timed: dict[str, Any] = TIMED, **peers: mock.Mock) -> tuple[int, str]:
        answer = subprocess.CompletedProcess("", 0, json.dumps({**timed, "results": [{"cases": []}]}), "warning: why")
        with (
            mock.patch.object(run.Benchmark, "start", return_value=answer),
            mock.patch.dict(run.PEERS, peers, clear=True),
            mock.patch("sys.argv", ["run.py", *words.split(), "--binary", __file__, "--out", str(self.folder)]),
            contextlib.redirect_stdout(io.StringIO()),
        ):
            return run.main(), (self.folder / "report.md").read_text()

    def test_a_target_that_is_not_judged_fails(self) -> None:
        status, report = self.main("compare", CuPy=peer())
        self.assertEqual((status, report.count("| met |"), report.count("| **not measured** |")), (1, 6, 4))
        self.assertEqual(self.main("compare", CuPy=peer(), PyTorch=peer())[0], 0)
        self.assertIn(
            "| 0.800 | **missed** |", self.main("compare", CuPy=peer(), PyTorch=peer(3.0, 3.0, *[0.4] * 19))[1]
        )
        status, report = self.main("compare", CuPy=mock.Mock(side_effect=ImportError("absent")))
        self.assertEqual((status, report.count("| **not measured** |"), "absent" in report), (1, 6, True))

    def test_our_own_failure_is_not_a_skip(self) -> None:
        self.check_peer.side_effect = run.Failed("it differs")
        status, report = self.main("compare --small", CuPy=peer())
        self.assertEqual((status, "**Failed:**" in report), (1, True))

    def test_a_failure_costs_only_its_own_figure(self) -> None:
        status, report = self.main("compare", CuPy=peer(), PyTorch=peer(3.0, 3.0, MemoryError("full")))
        self.assertEqual((status, report.count("MemoryError('full')"), report.count("| met |")), (1, 1, 9))

    def test_a_missing_floor_is_explained(self) -> None:
        status, report = self.main("compare", {**TIMED, "floor": None})
        self.assertEqual((status, "warning: why" in report, report.count("| **not measured** |")), (1, True, 10))

    def test_a_command_is_ended_when_the_time_is_up(self) -> None:
        options = mock.Mock(out=self.folder, minutes=0.001)
        with self.assertRaisesRegex(run.Failed, "the time was up"):
            run.Benchmark(Path("autotune"), options).execute("sleep", "60")

    def test_stages_from_other_sizes_or_another_gpu_are_dropped(self) -> None:
        for words, model, not_run in [("", "Stand-in", 5), ("--small", "Stand-in", 6), ("", "Other", 6)]:
            self.main("experiment")
            with mock.patch.dict(os.environ, STAND_IN_MODEL=model):
                report = self.main(f"compare {words}")[1]
            self.assertEqual((report.count("**Not run.**"), model in report), (not_run, True))

    def test_only_an_nvrtc_that_suits_the_driver_is_added_and_the_process_itself_gets_it(self) -> None:
        folders = {12: self.folder / "nvidia/cuda_nvrtc/lib", 13: self.folder / "nvidia/cu13/lib"}
        for major, folder in folders.items():
            folder.mkdir(parents=True)
            (folder / f"libnvrtc.so.{major}").touch()
        path = f"{self.folder}:{Path(gpu_machine.__file__).parent}"
        for driver, major in [(12, 12), (13, 13), (14, 13)]:
            code = f"import gpu_machine as m; m.restart_with_nvrtc({driver}); print(open('/proc/self/environ').read())"
            environment = {"PYTHONPATH": path, "CUDA_HOME": str(self.folder)}
            started_with = subprocess.check_output([sys.executable, "-BSc", code], env=environment, text=True)
            self.assertIn(f"LD_LIBRARY_PATH={folders[major]}", started_with.split("\0"))


if __name__ == "__main__":
    unittest.main()
