#!/usr/bin/env bash
# Normalizes, and puts spaces between words and punctuation. Subwords don't need this step.
# Usage: tokenize.sh < TEXT > TOKENS
source "$(dirname "$0")/common.sh"
require_arguments 0 "$@"

exec fairseq-indic text tokenize "$@"
