#!/usr/bin/env bash
# RNN and LSTM, words and BPE, with and without replicas. See README.md.
# Usage: [OUT=replicas] run.sh DATA_DIRECTORY [FLAGS OF fairseq-indic experiment]
set -euo pipefail

script_directory=$(dirname "$0") out=${OUT:-replicas} data=${1:?Pass the directory that contains libreoffice/.}
shift

fairseq-indic experiment "$script_directory/spec.toml" --data "$data" --out "$out" "$@"
