# shellcheck shell=bash
# Set-up shared by ./run and .ci/run, which source it from the repository root.
#
# Each need_* function tries what it needs and asks apt only for what does not work, so a machine that has everything
# needs neither a network nor root. The CUDA toolkit and the driver are never installed.

missing=()
# Python packages go to .venv, where Meson finds them too.
PATH=$PWD/.venv/bin:$PATH

say() { printf '==> %s\n' "$*" >&2; }
fail() { printf 'error: %s\n' "$*" >&2 && exit 1; }
has() { command -v "$1" >/dev/null; }

as_root() {
    if ((EUID == 0)); then
        "$@"
    elif has sudo; then
        sudo "$@"
    else
        fail "run this as root, then try again: $*"
    fi
}

# want PACKAGES COMMAND...: notes the packages as missing unless the command succeeds.
want() {
    local packages
    read -ra packages <<<"$1"
    shift
    "$@" >/dev/null 2>&1 || missing+=("${packages[@]}")
}

install_missing() {
    ((${#missing[@]})) || return 0
    has apt-get || fail "install the equivalents of these Debian packages, then try again: ${missing[*]}"
    say "Installing with apt: ${missing[*]}"
    as_root apt-get update -qq >&2 || say "apt could not refresh its lists; trying those that it has"
    as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "${missing[@]}" >&2 ||
        fail "apt could not install: ${missing[*]}"
    missing=()
    forget_configuration
}

# Meson remembers what it found and what it did not.
forget_configuration() { [[ ! -f build/build.ninja ]] || meson setup --wipe build >&2; }

# links COMPILER LANGUAGE HEADERS FLAGS...: whether a program that includes the headers builds.
links() {
    local compiler headers program status=0
    read -ra compiler <<<"$1"
    read -ra headers <<<"$3"
    program=$(mktemp)
    { printf '#include <%s>\n' "${headers[@]}" && echo 'int main(void) { return 0; }'; } |
        "${compiler[@]}" -x "$2" - -o "$program" "${@:4}" || status=$?
    rm -f "$program"
    return "$status"
}

# has_library NAME HEADERS: Meson looks for it through pkg-config, and then through CMake.
has_library() { pkg-config --exists "$1" || { has cmake && links "${CC:-cc}" c "$2" "-l$1"; }; }

need_build_tools() {
    want "gcc libc6-dev" links "${CC:-cc}" c stdio.h
    want meson has meson
    want ninja-build has ninja
    want "libopenblas-dev pkg-config" has_library openblas cblas.h
}

need_test_tools() {
    need_build_tools
    want "libcmocka-dev pkg-config" has_library cmocka "stdarg.h stddef.h stdint.h setjmp.h cmocka.h"
    want g++ links "${CXX:-c++}" c++ initializer_list
}

has_eigen() { pkg-config --exists eigen3 && links "${CXX:-c++}" c++ initializer_list; }
need_eigen() { want "g++ libeigen3-dev pkg-config" has_eigen; }

need_lint_tools() {
    need_test_tools
    want clang-format has clang-format
    want clang-tidy has clang-tidy
    want shellcheck has shellcheck
}

has_numpy() { python3 -c 'import numpy; assert int(numpy.__version__.split(".")[0]) >= 2' 2>/dev/null; }

# install_python PACKAGE...: Debian 12 has neither ruff nor NumPy 2, so these come from PyPI.
install_python() {
    if [[ ! -x .venv/bin/pip ]]; then
        want python3-venv python3 -c 'import ensurepip'
        install_missing
        python3 -m venv .venv
        forget_configuration
    fi
    say "Installing with pip, into .venv: $*"
    .venv/bin/pip install --quiet --disable-pip-version-check "$@" >&2 || fail "pip could not install: $*"
    hash -r
}

# mypy reads NumPy's types.
install_python_linters() { (has ruff && has mypy) || install_python 'ruff>=0.6' 'mypy>=1.11' 'numpy>=2'; }
install_peers() { python3 -c 'import jax, scipy, torch' 2>/dev/null || install_python -r bench/requirements.txt; }
install_numpy() { has_numpy || install_python 'numpy>=2'; }

# configure DIRECTORY OPTIONS...: sets up a build directory, or changes the options of one that exists.
configure() {
    if [[ ! -f $1/build.ninja ]]; then
        meson setup "$@"
    elif (($# > 1)); then
        meson configure "$@"
    fi >&2
}

# run_tests DIRECTORY ARGUMENTS...: builds and runs the tests, and totals the cases of all the cmocka programs.
run_tests() {
    local status=0
    (($# > 1)) || ninja -C "$1"
    rm -f "$1"/meson-logs/testlog*.txt
    meson test -C "$1" --print-errorlogs "${@:2}" || status=$?
    # A program that crashed printed no totals, and counts as one failure. A suite of scripts counts its scripts.
    awk '/^\[ +(PASSED|FAILED|SKIPPED) +\] .*[0-9]+ test\(s\)/ {
             match($0, /[0-9]+ test\(s\)/)
             cases[$2] += substr($0, RSTART, RLENGTH)
         }
         /^(Fail|Timeout): +[0-9]+/ { programs += $2 }
         /^Ok: +[0-9]+/ { ok += $2 }
         END {
             passed = cases["PASSED"] ? cases["PASSED"] : ok
             failed = cases["FAILED"] > programs ? cases["FAILED"] : programs
             printf "%d passed, %d failed, %d skipped\n", passed, failed, cases["SKIPPED"]
         }' "$1"/meson-logs/testlog*.txt
    return "$status"
}
