#!/usr/bin/env bash
# Filters and deduplicates a corpus. OPTIONS are those of fairseq-indic clean, such as --valid and --test.
# Usage: clean.sh SOURCE TARGET CORPUS OUT [OPTIONS]
source "$(dirname "$0")/common.sh"
require_arguments 4 "$@"

exec fairseq-indic clean -s "$1" -t "$2" --train "$3" --out "$4" "${@:5}"
