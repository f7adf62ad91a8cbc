#!/usr/bin/env bash
# Tags every word with its part of speech, features and lemma.
# Usage: tag.sh LANG [OPTIONS] < TEXT > CONLLU
source "$(dirname "$0")/common.sh"
require_arguments 1 "$@"

exec fairseq-indic tagger tag -l "$1" "${@:2}"
