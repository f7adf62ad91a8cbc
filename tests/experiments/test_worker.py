import logging
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial

import pytest

from fairseq_indic.errors import UserError
from fairseq_indic.experiments.worker import WorkerPool, check_fairseq_flags, train_and_translate

# Jobs are pickled by reference, and a worker cannot import this module, so they are source code for `exec`.
BLOCKING_JOB = """
import os, pathlib, time
directory = pathlib.Path(directory)
try:
    (directory / "started").write_text(os.environ["OMP_NUM_THREADS"])
    while not (directory / "released").exists():
        time.sleep(0.01)
except KeyboardInterrupt:
    (directory / "checkpoint").touch()
    raise
"""


def wait_until(condition, timeout_seconds=60):
    deadline = time.monotonic() + timeout_seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_check_fairseq_flags_rejects_flags_without_effect():
    check_fairseq_flags("luong", ["--hidden-size", "8", "--lr", "0.1"], ["--cpu"])
    check_fairseq_flags("default", ["--no-lexical-embeddings"], ["--no-mixed-lengths"])
    with pytest.raises(UserError, match=r"fairseq\.hidden-size is not a flag .* preset default"):
        check_fairseq_flags("default", ["--hidden-size", "8"], [])
    with pytest.raises(UserError, match="no-lexical-embeddings = true"):
        check_fairseq_flags("default", [], ["--lexical-embeddings"])


def test_killed_worker_fails_only_its_own_job(tmp_path):
    with ThreadPoolExecutor(1) as executor, closing(WorkerPool(2)) as pool:
        concurrent_job = executor.submit(pool.run, partial(exec, BLOCKING_JOB, {"directory": tmp_path}))
        wait_until((tmp_path / "started").exists)
        assert "status -9, possibly out of memory" in pool.run(partial(signal.raise_signal, signal.SIGKILL))
        assert "TypeError" in pool.run(train_and_translate, tmp_path / "log.txt")
        assert (tmp_path / "log.txt").read_text().startswith("Traceback")
        (tmp_path / "released").touch()
        assert concurrent_job.result(60) is None
        assert (tmp_path / "started").read_text() == str(pool.thread_count)


def test_worker_is_reused_and_forwards_only_progress(tmp_path, caplog):
    caplog.set_level(logging.INFO, "fairseq_indic")
    source = (
        "import os; from fairseq_indic.experiments.worker import progress_logger; "
        "print(os.getpid()); progress_logger.info('Update %d: 5%%', 1)"
    )
    with closing(WorkerPool(1)) as pool:
        assert [pool.run(partial(exec, source, {}), tmp_path / name) for name in "ab"] == [None, None]
    assert int((tmp_path / "a").read_text()) == int((tmp_path / "b").read_text()) != os.getpid()
    assert caplog.messages == ["Update 1: 5%"] * 2


def test_close_interrupts_running_job_and_waits(tmp_path):
    with ThreadPoolExecutor(1) as executor:
        with closing(WorkerPool(2)) as pool:
            job = executor.submit(pool.run, partial(exec, BLOCKING_JOB, {"directory": tmp_path}))
            wait_until((tmp_path / "started").exists)
        assert (tmp_path / "checkpoint").exists()
        assert job.result(60) is not None


def test_worker_does_not_rerun_script_without_main_guard(tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        "import os\nfrom fairseq_indic.experiments.worker import WorkerPool\n"
        "pool = WorkerPool(1)\nprint(pool.run(os.getpid))\npool.close()\n"
    )
    result = subprocess.run([sys.executable, script], capture_output=True, text=True, timeout=60)
    assert (result.stdout, result.stderr) == ("None\n", "")
