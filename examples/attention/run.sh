#!/usr/bin/env bash
# An LSTM with and without attention, scored by document. See README.md.
# Usage: [OUT=attention] run.sh DATA_DIRECTORY [FLAGS OF fairseq-indic experiment]
set -euo pipefail

script_directory=$(dirname "$0") out=${OUT:-attention} data=${1:?Pass the directory that contains bible/.}
shift

fairseq-indic experiment "$script_directory/spec.toml" --data "$data" --out "$out" "$@"

# The verses are in order, but their chapters aren't named: five equal consecutive blocks serve as documents.
references=("$data/bible/test.en"*)
cp "$out/variants/no-attention/test.txt" "$out/no-attention.en"
cp "$out/variants/attention/test.txt" "$out/attention.en"
awk 'END { for (line = 0; line < NR; line++) print "part-" int(5 * line / NR) + 1 }' "$out/attention.en" \
    >"$out/documents.txt"
fairseq-indic score -t en --ref "${references[0]}" "$out/no-attention.en" "$out/attention.en" --metrics bleu,chrf++ \
    --documents "$out/documents.txt" --by document --source "$out/variants/attention/data/test.hi" --html "$out/scores.html"
