#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# The guest's half of offload.py. Kbuild puts it before the compiler's name.
set -euo pipefail

[[ " $* " == *" -DMODULE "*" -c "* ]] || exec "$@"

job=/share/offload/$$
module=${KBUILD_EXTMOD?}
mkdir "$job"
find "$module" \( -name '*.h' -o -samefile "${!#}" \) -printf '%P\n' |
	tar -C "$module" -cf "$job/sources.tar" -b 256 -T -
printf '%s\0' "$module" "$(pwd -P)" "$@" >"$job/request"
: >"$job/asked"

# Starting sleep again and again would keep an emulated CPU busy.
exec 3<> <(:)
until [ -e "$job/answered" ]; do
	read -r -t 0.1 -u 3 || true
done

status=0
[ ! -s "$job/messages" ] || cat "$job/messages" >&2
[ -e "$job/made.tar" ] && tar -C "$module" -xmf "$job/made.tar" -b 256 ||
	status=1
rm -r "$job/asked" "$job"
exit $status
