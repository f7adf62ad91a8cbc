#!/usr/bin/env bash
# Runs fairseq-preprocess on train, valid and test in the directory SUBWORDS, with the dictionaries of VOCABULARY.
# Usage: binarize.sh SOURCE TARGET VOCABULARY SUBWORDS OUT [OPTIONS]
source "$(dirname "$0")/common.sh"
require_arguments 5 "$@"

source=$1 target=$2 vocabulary=$3 subwords=$4 output_directory=$5

exit_with_error() {
    echo "Error: $1" >&2
    exit 2
}

[[ ! -e $output_directory ]] || exit_with_error "$output_directory exists. Choose another OUT."
for dictionary in "$vocabulary"/dict.{"$source","$target"}.txt; do
    [[ -f $dictionary ]] || exit_with_error "$dictionary is missing. Create it with learn_subwords.sh."
done
splits=()
for split in train valid test; do
    prefix=$subwords/$split
    [[ -e $prefix.$source || -e $prefix.$target ]] || continue
    [[ -f $prefix.$source && -f $prefix.$target && $(wc -l <"$prefix.$source") -eq $(wc -l <"$prefix.$target") ]] ||
        exit_with_error "$prefix.$source and $prefix.$target must both exist, with the same number of lines."
    splits+=("--${split}pref" "$prefix")
done
[[ ${#splits[@]} -gt 0 ]] || exit_with_error "$subwords has no train.$source. Create it with apply_subwords.sh."

staging_directory=${output_directory%/}.$$.partial
trap 'rm -rf -- "$staging_directory"' EXIT
fairseq-preprocess -s "$source" -t "$target" "${splits[@]}" --destdir "$staging_directory" \
    --srcdict "$vocabulary/dict.$source.txt" --tgtdict "$vocabulary/dict.$target.txt" "${@:6}" >&2
mv -- "$staging_directory" "$output_directory"
