"""Rebuild the sentence extractor that ships in the package: `python -m scripts.build_shipped_extractor DATA_DIRECTORY`.

DATA_DIRECTORY contains scitldr/train.jsonl.gz, the abstracts of https://github.com/allenai/scitldr.
"""

import sys
from pathlib import Path

from fairseq_indic.summarization.extractor import SHIPPED_EXTRACTOR_DIRECTORY
from fairseq_indic.summarization.training import train_extractor

CREDIT = (
    "Estimated from the training split of SciTLDR (Cachola et al. 2020). "
    "Licence: Apache 2.0, https://www.apache.org/licenses/LICENSE-2.0"
)

if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    train_extractor([Path(sys.argv[1]) / "scitldr/train.jsonl.gz"], "en", CREDIT).save(
        SHIPPED_EXTRACTOR_DIRECTORY, force=True
    )
