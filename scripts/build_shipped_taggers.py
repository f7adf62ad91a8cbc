"""Rebuild the taggers that ship in the package: `python scripts/build_shipped_taggers.py DATA_DIRECTORY`.

DATA_DIRECTORY contains these files, compressed with gzip:
  ud/en_ewt-ud-train.conllu.gz   from https://github.com/UniversalDependencies/UD_English-EWT
  ud/hi_pud-ud-test.conllu.gz    from https://github.com/UniversalDependencies/UD_Hindi-PUD
  lexicons/unimorph.hi.tsv.gz    the file `hin` of https://github.com/unimorph/hin
"""

import sys
from pathlib import Path

from fairseq_indic.tagging.tagger import SHIPPED_TAGGERS_DIRECTORY
from fairseq_indic.tagging.training import train_tagger

ENGLISH_CREDIT = (
    "Counts from the training split of the Universal Dependencies treebank English EWT, by its contributors "
    "(Nivre et al. 2020). Licence: CC BY-SA 4.0, https://creativecommons.org/licenses/by-sa/4.0/"
)
HINDI_CREDIT = (
    "Counts from the Universal Dependencies treebank Hindi PUD, by its contributors (Nivre et al. 2020), and verb "
    "forms from UniMorph Hindi. Licence: CC BY-SA 3.0, https://creativecommons.org/licenses/by-sa/3.0/"
)


def main(data_directory: Path) -> None:
    english = train_tagger(data_directory / "ud/en_ewt-ud-train.conllu.gz", "en", credit=ENGLISH_CREDIT)
    english.save(SHIPPED_TAGGERS_DIRECTORY / "en")
    verbs = data_directory / "lexicons/unimorph.hi.tsv.gz"
    hindi = train_tagger(data_directory / "ud/hi_pud-ud-test.conllu.gz", "hi", inflections=verbs, credit=HINDI_CREDIT)
    hindi.save(SHIPPED_TAGGERS_DIRECTORY / "hi")


if __name__ == "__main__":
    main(Path(sys.argv[1])) if len(sys.argv) == 2 else sys.exit(__doc__)
