"""A job tells its user when kernels have to be compiled in its own process."""

import os
import subprocess
import sys

NOTICE = "later jobs will not compile it again"


def test_only_the_first_job_says_that_it_is_compiling_and_only_once(write, tmp_path):
    corpus = write("corpus.txt", "cats eat mice\nmen build houses\n")
    # Unoptimised kernels compile sooner.
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "kernels"), "NUMBA_OPT": "0"}

    def notices(store):
        options = ["--ray", "off", "--store", store]
        command = [sys.executable, "-m", "syntope", "count", corpus, *options]
        finished = subprocess.run(command, env=environment, capture_output=True, text=True)
        assert finished.returncode == 0, finished.stderr
        return finished.stderr.count(NOTICE)

    assert notices("first") == 1
    assert notices("second") == 0
