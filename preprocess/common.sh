# Sourced by the other scripts.
set -euo pipefail

# After `make install` the commands are in the checkout's .venv, whether or not it is active.
PATH=$PATH:$(dirname "${BASH_SOURCE[0]}")/../.venv/bin
if ! command -v fairseq-indic >/dev/null; then
    echo "Error: fairseq-indic is not on the PATH. Run 'make install'." >&2
    exit 2
fi

# Prints the comment at the top of the calling script and exits, on --help or with fewer than $1 arguments.
require_arguments() {
    local min_count=$1
    shift
    if [[ $# -lt $min_count || ${1:-} == -h || ${1:-} == --help ]]; then
        sed -n 's/^# //p' "$0" >&2
        [[ ${1:-} == -h || ${1:-} == --help ]] && exit 0
        exit 2
    fi
}
