#!/usr/bin/env bash
# Learns subwords and dictionaries. OPTIONS are those of fairseq-indic prepare, such as --vocab-size.
# Usage: learn_subwords.sh SOURCE TARGET CORPUS VOCABULARY [OPTIONS]
source "$(dirname "$0")/common.sh"
require_arguments 4 "$@"

exec fairseq-indic prepare -s "$1" -t "$2" --train "$3" --out "$4" "${@:5}"
