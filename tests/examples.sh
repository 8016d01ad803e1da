#!/usr/bin/env bash
# Runs one example as a user would, and checks what it prints. Run it from the repository's root:
#     tests/examples.sh BUILD_DIR cpu|cuda NAME
# Each runs on the data that it makes, and on real data too if that lies in ../shared/data.
set -euo pipefail
programs=$1/examples device=$2 name=$3 data=../shared/data
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

if [[ $device == cpu ]]; then
    export CUDA_VISIBLE_DEVICES='' SINTER_THREADS=1 OPENBLAS_NUM_THREADS=1
    expected_device=CPU
else
    "$1/sinter" eval 'x = 1 + y' 'y=f32[]' --device cuda >/dev/null || exit 77
    expected_device=GPU
fi

run() {
    echo "== $*"
    "$@" | tee "$work/out"
    grep -q "^running on the $expected_device" "$work/out"
}

refused() {
    local status=0
    "${@:2}" >/dev/null 2>"$work/error" || status=$?
    ((status == 1)) && grep -- "$1" "$work/error"
}

# The numbers that follow a word in the latest output.
all() { grep -oP -- "$1 \\K[-+.0-9e]+" "$work/out"; }
first() { all "$1" | sed -n 1p; }
last() { all "$1" | tail -n 1; }
holds() { LC_ALL=C awk "BEGIN { exit !($1) }" || { echo "this does not hold: $1" >&2 && exit 1; }; }

learns() {
    run "$@"
    holds "$(last accuracy) >= 95 && $(last loss) < $(first loss)"
}

test_train() {
    learns "$programs/$name"
    [[ ! -d $data/digits ]] || learns "$programs/$name" "$data/digits/pixels.npy" "$data/digits/labels.npy"
    refused missing.npy "$programs/$name" "$work/missing.npy" "$work/missing.npy"
}

test_convnet() { test_train; }

# Two processes on the CPU, or one on the GPU, must follow the one-process program but for rounding.
test_train_parallel() {
    learns "$programs/train"
    local early late launcher=()
    early=$(first loss) late=$(last loss)
    # Open MPI stays on this host's loopback interface, and may run in a small container.
    export OMPI_MCA_btl=self,tcp OMPI_MCA_btl_tcp_if_include=lo OMPI_MCA_oob_tcp_if_include=lo OMPI_MCA_pml=ob1 \
        OMPI_MCA_rmaps_base_oversubscribe=1 OMPI_MCA_mpi_yield_when_idle=1 OMPI_MCA_plm_rsh_agent='' \
        OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 NCCL_SOCKET_IFNAME=lo
    # MPI does not free all that it allocates.
    export ASAN_OPTIONS=${ASAN_OPTIONS:-}:detect_leaks=0
    [[ $device == cuda ]] || launcher=(mpiexec -n 2)
    learns "${launcher[@]}" "$programs/train_parallel"
    holds "$(last processes:) == (\"$device\" == \"cpu\" ? 2 : 1)"
    holds "($(first loss) / $early - 1)^2 < 0.002^2 && ($(last loss) / $late - 1)^2 < 0.02^2"
}

test_dssm() {
    run "$programs/dssm"
    holds "$(last loss) < $(first loss) / 10"
    [[ -d $data/mtx ]] || return 0
    run "$programs/dssm" "$data/mtx/ash219.mtx" "$data/mtx/ash219.mtx"
    holds "$(last loss) < $(first loss) / 5"
}

solves() {
    run "$programs/cg" "$@"
    holds "$(last residual) < 1e-9 && $(last error) < 1e-6"
}

test_cg() {
    solves
    [[ ! -d $data/mtx ]] || solves "$data/mtx/1138_bus.mtx"
    # This one is solved exactly before the first check.
    printf '%%%%MatrixMarket matrix coordinate real general\n2 2 2\n1 1 2\n2 2 4\n' >"$work/diagonal.mtx"
    solves "$work/diagonal.mtx"
    printf '%%%%MatrixMarket matrix coordinate real general\n2 2 2\n1 2 1\n2 1 1\n' >"$work/indefinite.mtx"
    refused 'did not converge' "$programs/cg" "$work/indefinite.mtx"
}

test_heat() {
    run "$programs/heat" "$work/heat.ppm"
    holds "($(last heat) / $(first heat) - 1)^2 < 1e-8 && $(last peak) > 0.4 && $(last peak) < 0.5"
    holds "$(wc -c <"$work/heat.ppm") == 15 + 256 * 256 * 3"
}

"test_$name"
