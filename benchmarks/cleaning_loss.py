"""Removal rates of `clean` on high-quality corpora: `python -m benchmarks.cleaning_loss DATA_DIRECTORY`."""

import sys
import tempfile
from pathlib import Path

from benchmarks.harness import publish_results
from fairseq_indic import clean
from fairseq_indic.corpus.settings import CleanSettings

CORPORA = {
    "FLORES-200 dev": "flores/dev",
    "Bible": "bible/train",
    "MASSIVE": "massive/train",
    "LibreOffice": "libreoffice/train.en-??",
}


def main(data: Path) -> None:
    rows = []
    for name, prefix in CORPORA.items():
        sides = [str(path).removesuffix(".gz").rsplit(".", 1) for path in data.glob(f"{prefix}.*")]
        languages = {language: corpus for corpus, language in sides if language != "en"}
        with tempfile.TemporaryDirectory() as directory:
            cleaning = CleanSettings(remove_wrong_language=True)  # which comes after the default filters
            reports = [
                clean("en", code, languages[code], Path(directory) / code, cleaning=cleaning) for code in languages
            ]
        wrong_language_rates = [report.reasons.get("wrong-language", 0) / report.read for report in reports]
        duplicate_rates = [report.reasons.get("duplicate", 0) / report.read for report in reports]
        other_rates = [
            report.removed / report.read - sum(rates)
            for report, *rates in zip(reports, duplicate_rates, wrong_language_rates, strict=True)
        ]
        rows.append(
            {
                "Corpus": name,
                "Languages, from English": len(languages),
                "Most removed as duplicates": f"{max(duplicate_rates):.2%}",
                "Most removed by other filters": f"{max(other_rates):.2%}",
                "Most removed as the wrong language": f"{max(wrong_language_rates):.2%}",
            }
        )
    publish_results("cleaning_loss", rows)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
