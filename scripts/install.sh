#!/usr/bin/env bash
# Installs the project and all its extras in a virtual environment, at the versions in constraints.txt.
# Usage: [PYTHON=python3.15] [TORCH=cpu] scripts/install.sh [VENV]
set -euo pipefail
cd "$(dirname "$0")/.."
venv=${1:-.venv}
python=$venv/bin/python

fail() {
    echo "Error: $*" >&2
    exit 2
}

is_supported() {
    "$1" -c 'import sys; sys.exit(sys.version_info < (3, 15))' 2>/dev/null
}

choose_python() {
    local candidate candidates=(python3 python3.15) version
    if [[ -n ${PYTHON:-} ]]; then candidates=("$PYTHON"); fi
    for candidate in "${candidates[@]}"; do
        if is_supported "$candidate"; then
            echo "$candidate"
            return
        fi
    done
    version=$("${candidates[0]}" --version 2>&1) || version="not found"
    fail "This needs Python 3.15, and ${candidates[0]} is $version." \
        "Install one and name it: make install PYTHON=python3.15."
}

check_build_tools() {
    local compiler=${CXX:-c++}
    "${compiler%% *}" --version >/dev/null 2>&1 ||
        fail "fairseq is built from source, and there is no C++ compiler ($compiler). Install one:" \
            "'sudo apt install build-essential', 'sudo dnf install gcc-c++' or 'xcode-select --install'."
    [[ -f $("$1" -c 'import sysconfig; print(sysconfig.get_path("include"))')/Python.h ]] ||
        fail "fairseq is built from source, and Python's headers are missing. Install them:" \
            "'sudo apt install python3-dev' or 'sudo dnf install python3-devel'."
}

install() {
    "$python" -m pip install --quiet --disable-pip-version-check --constraint constraints.txt "$@"
}

if "$python" -m pip --version >/dev/null 2>&1; then
    is_supported "$python" || fail "$venv has $("$python" --version), and this needs 3.15. Delete $venv."
    "$python" -m pip show --quiet fairseq-fixed 2>/dev/null || check_build_tools "$python"
else
    base=$(choose_python)
    check_build_tools "$base"
    "$base" -m venv "$venv" || fail "$base can't make a virtual environment. Try 'sudo apt install python3-venv'."
fi

echo "Installing PyTorch." >&2
install pip setuptools wheel cython numpy
if [[ -n ${TORCH:-} ]]; then
    install --no-deps --index-url "https://download.pytorch.org/whl/$TORCH" torch
fi
install torch

# Built against the torch above. An isolated build would download a second one.
echo "Installing fairseq. The first time, it compiles for about three minutes." >&2
install --no-build-isolation fairseq-fixed

echo "Installing fairseq-indic." >&2
extras=$("$python" -c '
import os, tomllib
with open("pyproject.toml", "rb") as file:
    extras = tomllib.load(file)["project"]["optional-dependencies"]
print(",".join(extra for extra in extras if extra != "cuda" or os.environ.get("TORCH") != "cpu"))')
PYTHONWARNINGS="ignore:Editable installation" install --editable ".[$extras]"
echo "Installed. Run 'source $venv/bin/activate' to use fairseq-indic." >&2
