#!/usr/bin/env bash
# Unifies equivalent spellings and white space, in any script.
# Usage: normalize.sh < TEXT > NORMALIZED
source "$(dirname "$0")/common.sh"
require_arguments 0 "$@"

exec fairseq-indic text normalize "$@"
