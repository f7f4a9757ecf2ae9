#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# Sets up a guest's network, then obeys the host on the second serial port.
# Job N's command, output and status are the files /share/jobs/N.*.
set -eu
export PATH=/usr/sbin:/usr/bin:/sbin:/bin HOME=/root

# rdma_cm needs a link-local address to find IPv6 neighbours.
ip -batch - <<END
link set lo up
link set eth0 mtu 4200 addrgenmode none
link set eth0 up
address add 192.0.2.${number?}/24 dev eth0
address add 2001:db8::$number/64 dev eth0 nodad
address add fe80::$number/64 dev eth0 nodad
END
# rxe does not pace its packets, and on 6.12 one that is dropped kills its QP.
tc qdisc replace dev eth0 root pfifo limit 20000

cd "${checkout?}"
unset checkout layer module_root number systemd

# Job control gives each job a process group and default signal handling. It
# saves starting setsid and env, which on the debug kernel takes a second.
run() {
	local status=0

	set -m
	sh -e "$1.sh" </dev/null >"$1.out" 2>"$1.err" &
	set +m
	wait $! || status=$?
	echo "$status" >"$1.status"
}

exec </dev/ttyS1
stty raw -echo
set -m
: >/share/jobs/ready
while read -r request argument signal; do
	case $request in
	run) run "/share/jobs/$argument" 2>/dev/null & ;;
	kill) kill -s "$signal" -- "-$argument" 2>/dev/null || true ;;
	sysrq) echo "$argument" >/proc/sysrq-trigger ;;
	esac
done
