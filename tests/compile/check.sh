#!/bin/sh
# Checks what one compiler makes of the public headers. Run it from the repository's root:
#     tests/compile/check.sh c|c++ STANDARD COMPILER...
set -eu
language=$1 standard=$2
shift 2
set -- "$@" -x "$language" -std="$standard" -Iinclude -Wall -Wextra -Wshadow -pedantic -Werror -S -o /dev/null

for header in include/sinter/*.h; do
    echo "#include <${header#include/}>" | "$@" -
done

"$@" tests/compile/tensor_usage.c
"$@" -DMISTAKE=0 tests/compile/usage.c
sed -n 's/^#.*if MISTAKE == //p' tests/compile/usage.c | while read -r mistake; do
    if "$@" -DMISTAKE="$mistake" tests/compile/usage.c 2>/dev/null; then
        echo "mistake $mistake in tests/compile/usage.c was accepted" >&2
        exit 1
    fi
done
