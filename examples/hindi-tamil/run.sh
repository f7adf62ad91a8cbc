#!/usr/bin/env bash
# The Bayes translator against neural ones, and direct against pivoting through English. See README.md.
# Usage: [OUT=hindi-tamil] run.sh DATA_DIRECTORY [FLAGS OF fairseq-indic experiment]
set -euo pipefail

script_directory=$(dirname "$0") out=${OUT:-hindi-tamil} data=${1:?Pass the directory that contains massive/.}
shift

fairseq-indic experiment "$script_directory/spec.toml" --data "$data" --out "$out/systems" "$@"
fairseq-indic experiment "$script_directory/pivot.toml" --data "$data" --out "$out/pivot-models" "$@" --set seeds=1

pivot_models=$out/pivot-models/variants sources=("$data/massive/test.hi"*) references=("$data/massive/test.ta"*)
cp "$pivot_models/hi-ta/test.txt" "$out/direct.ta"
fairseq-indic translate "$pivot_models/hi-en/model" --via "$pivot_models/en-ta/model" -i "${sources[0]}" >"$out/pivot.ta"
fairseq-indic score -t ta --ref "${references[0]}" "$out/direct.ta" "$out/pivot.ta" \
    --metrics sentence-bleu,chrf++,precision,recall
