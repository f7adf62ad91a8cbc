#!/usr/bin/env bash
# Splits raw text into the subwords of VOCABULARY, which is any DATA or MODEL.
# Usage: apply_subwords.sh VOCABULARY LANG < TEXT > SUBWORDS
source "$(dirname "$0")/common.sh"
require_arguments 2 "$@"

exec fairseq-indic text encode "$1" -l "$2" "${@:3}"
