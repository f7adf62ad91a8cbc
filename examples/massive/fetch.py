"""Write MASSIVE's English and one other language as train, dev and test files, with one sentence a line."""

import argparse
import json
import sys
import tarfile
import urllib.request
from pathlib import Path

URL = "https://amazon-massive-nlu-dataset.s3.amazonaws.com/amazon-massive-dataset-1.1.tar.gz"
LOCALES = {"en": "en-US", "hi": "hi-IN", "te": "te-IN", "ta": "ta-IN", "bn": "bn-BD", "ml": "ml-IN"}


def read_locales(url: str, languages: list[str]) -> dict[str, dict[int, dict]]:
    """Return the records of each of `languages` by id. The archive at `url` is streamed, not extracted to disk."""
    languages_by_file = {f"{LOCALES[language]}.jsonl": language for language in languages}
    records = {}
    with urllib.request.urlopen(url, timeout=60) as response, tarfile.open(fileobj=response, mode="r|gz") as archive:
        for member in archive:
            if (language := languages_by_file.get(Path(member.name).name)) and (lines := archive.extractfile(member)):
                records[language] = {int(record["id"]): record for record in map(json.loads, lines)}
    if missing_files := [name for name, language in languages_by_file.items() if language not in records]:
        sys.exit(f"{url} has no {' or '.join(missing_files)}.")
    return records


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("language", choices=list(LOCALES)[1:])
    parser.add_argument("output_directory", type=Path)
    parser.add_argument("--url", default=URL, help="for an archive on disk, a file: URL")
    options = parser.parse_args()
    try:
        records = read_locales(options.url, ["en", options.language])
    except (OSError, tarfile.TarError) as error:
        sys.exit(f"Cannot download {options.url}: {error}")

    options.output_directory.mkdir(parents=True, exist_ok=True)
    common_ids = sorted(records["en"].keys() & records[options.language].keys())
    for split in ("train", "dev", "test"):
        ids = [record_id for record_id in common_ids if records["en"][record_id]["partition"] == split]
        for language, by_id in records.items():
            text = "".join(" ".join(by_id[record_id]["utt"].split()) + "\n" for record_id in ids)
            (options.output_directory / f"{split}.{language}").write_text(text, encoding="utf-8")


if __name__ == "__main__":
    main()
