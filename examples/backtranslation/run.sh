#!/usr/bin/env bash
# Iterative back-translation between English and an Indian language. README.md describes the settings.
# Usage: [TARGET=hi] [ROUNDS=2] [MINUTES=3] [METHOD=beam] [OUT=backtranslation-hi] run.sh [CORPUS_DIRECTORY]
set -euo pipefail

target=${TARGET:-hi}
out=${OUT:-backtranslation-$target}
corpus=${1:-$out/corpus}
budget=(--minutes "${MINUTES:-3}")
[[ -z ${UPDATES:-} ]] || budget=(-- --max-update "$UPDATES")

if ! command -v fairseq-indic >/dev/null; then
    echo "Error: fairseq-indic is not on the PATH. Run 'make install' and 'source .venv/bin/activate'." >&2
    exit 2
fi
if [[ $# -eq 0 && ! -e $corpus/test.$target ]]; then
    python "$(dirname "$0")/../massive/fetch.py" "$target" "$corpus"
fi
mkdir -p "$out"

# Without monolingual text, keep a quarter of the pairs, and treat the two sides of the rest as unrelated.
real=$corpus/train mono=$corpus/mono
if [[ ! -e $mono.$target ]]; then
    real=$out/real mono=$out/mono
    for language in en "$target"; do
        awk 'NR % 4 == 1' "$corpus/train.$language" >"$real.$language"
        awk 'NR % 4 != 1' "$corpus/train.$language" >"$mono.$language"
    done
fi

# Usage: train_model DIRECTORY SOURCE TARGET [--train CORPUS]. Each step is skipped or resumed on a second run.
train_model() {
    local directory=$1 languages=(-s "$2" -t "$3")
    shift 3
    [[ -e $directory/data ]] || fairseq-indic prepare "${languages[@]}" --train "$real" "$@" \
        --valid "$corpus/dev" --test "$corpus/test" --out "$directory/data" >&2
    if [[ ! -e $directory/trained ]]; then
        fairseq-indic train "$directory/data" --out "$directory/model" "${budget[@]}" >&2
        touch "$directory/trained"
    fi
}

# Usage: train_with_backtranslation DIRECTORY SOURCE TARGET REVERSE_DIRECTORY.
# The reverse model translates the monolingual target text into synthetic sources.
train_with_backtranslation() {
    fairseq-indic backtranslate "$4/model" -i "$mono.$3" --method "${METHOD:-beam}" --out "$1/synthetic" >&2
    if [[ -s $1/synthetic.$3 ]]; then
        train_model "$1" "$2" "$3" --train "$1/synthetic"
    else # the reverse model is undertrained, so the filters removed every translation
        train_model "$1" "$2" "$3"
    fi
}

train_model "$out/round-0/forward" en "$target"
reverse=$out/round-0/reverse
train_model "$reverse" "$target" en
for ((round = 1; round <= ${ROUNDS:-2}; round++)); do
    if ((round > 1)); then
        reverse=$out/round-$((round - 1))/reverse
        train_with_backtranslation "$reverse" "$target" en "$out/round-$((round - 1))/forward"
    fi
    train_with_backtranslation "$out/round-$round/forward" en "$target" "$reverse"
done

# Regenerate the last round's corpus with fairseq-generate, which prints sentences sorted by length.
generate_directory=$out/fairseq-generate
mkdir -p "$generate_directory"
fairseq-indic prepare -s "$target" -t en --like "$reverse/model" --test "$mono" --out "$generate_directory/input" --force >&2
fairseq-generate "$generate_directory/input" --user-dir fairseq_indic \
    --task indic_translation --path "$reverse/model/checkpoints/checkpoint_best.pt" \
    --beam 4 --max-tokens 4000 >"$generate_directory/generate.log"
grep -a '^D-' "$generate_directory/generate.log" | cut -c3- | sort -n | cut -f3 >"$generate_directory/synthetic.en"
cp "$generate_directory/input/test.$target" "$generate_directory/synthetic.$target"
fairseq-indic prepare -s en -t "$target" --train "$real" --synthetic "$generate_directory/synthetic" \
    --valid "$corpus/dev" --test "$corpus/test" --out "$generate_directory/data" --force >&2

translations=()
for ((round = 0; round <= ${ROUNDS:-2}; round++)); do
    translations+=("$out/round-$round.$target")
    fairseq-indic translate "$out/round-$round/forward/model" -i "$corpus/test.en" -o "${translations[round]}"
done
fairseq-indic score -t "$target" --ref "$corpus/test.$target" "${translations[@]}"
