#!/usr/bin/env bash
# English to an Indian language on MASSIVE, with fairseq's commands. README.md describes the settings.
# Usage: [TARGET=hi] [MINUTES=5] [OUT=massive-hi] run.sh [CORPUS_DIRECTORY]
set -euo pipefail

target=${TARGET:-hi}
out=${OUT:-massive-$target}
corpus=${1:-$out/corpus}

if ! command -v fairseq-indic >/dev/null; then
    echo "Error: fairseq-indic is not on the PATH. Run 'make install' and 'source .venv/bin/activate'." >&2
    exit 2
fi
hours=$(python -c 'import sys; print(float(sys.argv[1]) / 60)' "${MINUTES:-5}")
plugin=(--user-dir fairseq_indic --task indic_translation)

if [[ $# -eq 0 && ! -e $corpus/test.$target ]]; then
    python "$(dirname "$0")/fetch.py" "$target" "$corpus"
fi

# prepare fails if DATA exists, because an earlier run's checkpoints depend on its vocabulary.
fairseq-indic prepare -s en -t "$target" --train "$corpus/train" --valid "$corpus/dev" --test "$corpus/test" \
    --out "$out/data" >&2

fairseq-train "$out/data" "${plugin[@]}" --arch indic_transformer_small --positions rotary --lexical-embeddings \
    --decoder-layers 2 --embed-dim 192 --ffn-dim 512 --attention-heads 3 --dropout 0.2 --word-dropout 0.1 \
    --optimizer muon --lr 5e-3 --weight-decay 0.2 --lr-scheduler budget --warmup-updates 50 \
    --criterion label_smoothed_cross_entropy --label-smoothing 0.1 --max-tokens 1500 --mixed-lengths \
    --stop-time-hours "$hours" --validate-interval 5 --save-interval 5 --no-epoch-checkpoints \
    --best-checkpoint-metric chrf --maximize-best-checkpoint-metric --save-dir "$out/checkpoints" >&2

fairseq-generate "$out/data" "${plugin[@]}" --path "$out/checkpoints/checkpoint_best.pt" \
    --beam 5 --max-tokens 2000 >"$out/generate.log"

references=("$corpus/test.$target"*) # unprocessed, and possibly compressed
fairseq-indic score -t "$target" --ref "${references[0]}" "$out/generate.log" \
    --source "$out/data/test.en" --training-text "$out/data/train.$target" --html "$out/scores.html"
