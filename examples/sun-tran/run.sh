#!/usr/bin/env bash
# Sun-Tran against default, Sundanese to English. See README.md.
# Usage: [OUT=sun-tran] run.sh DATA_DIRECTORY [FLAGS OF fairseq-indic experiment]
set -euo pipefail

script_directory=$(dirname "$0") out=${OUT:-sun-tran} data=${1:?Pass the directory that contains sundanese/.}
shift

fairseq-indic experiment "$script_directory/spec.toml" --data "$data" --out "$out" "$@"

# As the paper scores: without case, punctuation or stop words. DATA has the first split's references in that form.
cp "$out/variants/sun-tran-cleaned/test.txt" "$out/sun-tran.en"
cp "$out/variants/default-cleaned/test.txt" "$out/default.en"
cleaned=$out/variants/sun-tran-cleaned/data
fairseq-indic score -t en --ref "$cleaned/test.en" "$out/sun-tran.en" "$out/default.en" --source "$cleaned/test.su" \
    --metrics wer,sentence-bleu,1-gram,2-gram,3-gram,4-gram --html "$out/scores.html"
