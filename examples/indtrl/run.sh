#!/usr/bin/env bash
# indtrl's depths, heads, factors and back-translation, and default on five languages. See README.md.
# Usage: [OUT=indtrl] run.sh DATA_DIRECTORY [FLAGS OF fairseq-indic experiment]
set -euo pipefail

script_directory=$(dirname "$0") out=${OUT:-indtrl} data=${1:?Pass the directory that contains massive/.}
shift

fairseq-indic experiment "$script_directory/spec.toml" --data "$data" --out "$out/shape" "$@"
fairseq-indic experiment "$script_directory/languages.toml" --data "$data" --out "$out/languages" "$@"

# Monolingual text of the same kind: the Hindi side of every second pair.
corpus=$out/corpus
mkdir -p "$corpus"
for language in en hi; do
    gzip -cdf "$data/massive/train.$language"* | awk 'NR % 2' >"$corpus/half.$language"
    for split in dev test; do
        gzip -cdf "$data/massive/$split.$language"* >"$corpus/$split.$language"
    done
done
gzip -cdf "$data/massive/train.hi"* | awk 'NR % 2 == 0' >"$corpus/monolingual.txt"

fairseq-indic experiment "$script_directory/reverse.toml" --data "$corpus" --out "$out/reverse" "$@"
fairseq-indic backtranslate "$out/reverse/variants/base/model" -i "$corpus/monolingual.txt" \
    --out "$corpus/synthetic" --force
fairseq-indic experiment "$script_directory/backtranslation.toml" --data "$corpus" --out "$out/backtranslation" "$@"
