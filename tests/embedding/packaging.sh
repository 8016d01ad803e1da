#!/usr/bin/env bash
# Builds consumer/ as a user would, in a folder outside the checkout:
#     packaging.sh installed BUILD    against what `meson install` gives, with pkg-config, Meson and CMake
#     packaging.sh subproject BUILD   as the parent of what `meson dist` gives, which compiles the library again
set -euo pipefail

here=$(dirname "$(readlink -f "$0")")
root=$(readlink -f "$here/../..")
build=$(readlink -f "$2")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cp -r "$here/consumer" "$work"
cd "$work"
unset LD_LIBRARY_PATH

fail() { echo "error: $*" >&2 && exit 1; }
skip() { echo "skipped: $*" && exit 77; }

# Runs a program, which must load nothing from the checkout, the build or CUDA.
check_program() {
    local output
    output=$(LD_DEBUG=libs "$1" 2>loader.log) || fail "$1 failed: $output"
    [[ $output == "6 12" ]] || fail "$1 printed: $output"
    ! grep -F -e "$root/" -e "$build/" -e libcuda. -e libnvrtc -e libcublas loader.log || fail "$1 looks for the above"
}

check_library() {
    readelf -d "$1" | grep -E 'SONAME.*libsinter\.so\.[0-9]+\]'
    ! nm -D --defined-only "$1" | grep -v ' sn_' || fail "the names above are exported"
    # The C library has only a few hundred bytes of this kind to spare for each library that dlopen loads.
    local thread_bytes
    thread_bytes=$(readelf -lW "$1" | awk '$1 == "TLS" { print $6 }')
    ((thread_bytes <= 512)) || fail "the thread-local variables take $((thread_bytes)) bytes"
}

with_pkg_config() {
    local flags
    read -ra flags < <(pkg-config --cflags --libs sinter)
    cc -std=c11 -Wall -Wextra -Wshadow -pedantic -Werror -MD -MF headers.txt consumer/main.c "${flags[@]}" -o shared
    ! grep -F "$root/" headers.txt || fail "the headers above come from the checkout"
    LD_LIBRARY_PATH=$libdir check_program ./shared

    [[ -f $libdir/libsinter.a ]] || fail "there is no static library"
    read -ra flags < <(pkg-config --static --cflags --libs sinter)
    cc consumer/main.c -Wl,--as-needed "${flags[@]/#-lsinter/-l:libsinter.a}" -o static
    check_program ./static
    # NVTX's names are weak, so that a program's own copy of them is merged.
    ! nm -g --defined-only "$libdir/libsinter.a" | grep -E ' [BDRT] ' | grep -v ' sn_' || fail "the names above may clash"
}

# Installs under $work, points pkg-config there, and sets libdir.
install_from() {
    meson install -C "$1" --no-rebuild --quiet --destdir "$work/root"
    local description
    description=$(find "$work/root" -name sinter.pc)
    libdir=${description%/pkgconfig/sinter.pc}
    sed -i "s|^prefix=|&$work/root|" "$description"
    export PKG_CONFIG_PATH=$libdir/pkgconfig${PKG_CONFIG_PATH:+:$PKG_CONFIG_PATH}
}

test_installed() {
    local libdir
    install_from "$build"
    diff <(cd "$root/include/sinter" && ls -- *.h) <(ls "$(pkg-config --variable=includedir sinter)/sinter")

    check_library "$libdir/libsinter.so"
    with_pkg_config
    LD_LIBRARY_PATH=$libdir "$(pkg-config --variable=prefix sinter)/bin/sinter" info

    meson setup with-meson consumer
    ninja -C with-meson
    check_program with-meson/consumer

    command -v cmake || skip "CMake is not installed; all else passed"
    cmake -G Ninja -S consumer -B with-cmake -DCMAKE_PREFIX_PATH="$(pkg-config --variable=prefix sinter)"
    ninja -C with-cmake
    check_program with-cmake/consumer
}

# The archive holds the latest commit. It becomes a repository for the wrap, and is gone before anything is compiled.
test_subproject() {
    [[ -e $root/.git ]] || skip "meson dist needs a git checkout"
    git clone --quiet "$root" clone
    meson setup clone/build clone
    meson dist -C clone/build --no-tests --formats gztar
    mkdir archive
    tar -xf clone/build/meson-dist/*.tar.gz -C archive --strip-components 1
    meson setup archive-build archive
    git -C archive init --quiet
    git -C archive add --all
    git -C archive -c user.name=test -c user.email=test@example.invalid commit --quiet --message archive

    mkdir consumer/subprojects
    printf '%s\n' '[wrap-git]' "url = file://$work/archive" 'revision = HEAD' '[provide]' 'dependency_names = sinter' \
        >consumer/subprojects/sinter.wrap
    meson setup parent consumer --force-fallback-for=sinter
    rm -rf clone archive archive-build
    ! grep -E '"file": .*/sinter/(tests|tools|bench|examples)/' parent/compile_commands.json ||
        fail "the files above are no part of the library"
    grep -q -e ' -O2 .*/plan/runner\.c' parent/compile_commands.json || fail "the library is not optimised"
    ninja -C parent
    check_program parent/consumer

    # What this copy installs must be enough once its sources and its build are gone.
    local libdir flags
    install_from parent
    rm -rf parent consumer/subprojects
    read -ra flags < <(pkg-config --static --cflags --libs sinter)
    cc consumer/main.c "${flags[@]}" -o alone
    LD_LIBRARY_PATH=$libdir check_program ./alone
}

"test_$1"
