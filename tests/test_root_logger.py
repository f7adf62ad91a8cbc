import subprocess
import sys


def test_fairseq_import_preserves_root_logger():
    program = "import logging, fairseq_indic; fairseq_indic.export; print(logging.root.level, logging.root.handlers)"
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True)
    assert (result.stdout, result.stderr) == ("30 []\n", "")
