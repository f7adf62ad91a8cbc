#!/usr/bin/env bash
# Joins subwords, such as stock fairseq-generate prints, into detokenized text.
# Usage: remove_subwords.sh VOCABULARY LANG < SUBWORDS > TEXT
source "$(dirname "$0")/common.sh"
require_arguments 2 "$@"

exec fairseq-indic text decode "$1" -l "$2" "${@:3}"
