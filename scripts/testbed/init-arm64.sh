#!/busybox sh
# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=dash
#
# The arm64 guest's only process. An error here panics the kernel.
set -eu

/busybox mkdir -p /bin /proc /sys /tmp /userland
/busybox mount -t proc proc /proc
/busybox --install -s /bin
mount -t sysfs sysfs /sys
mount -t devtmpfs devtmpfs /dev
for driver in /drivers/*.ko; do
	insmod "$driver"
done
mount -t 9p -o trans=virtio,version=9p2000.L,ro userland /userland

chroot /userland /usr/bin/ip -batch - <<END
link set lo up
link set eth0 mtu 4200 addrgenmode none
link set eth0 up
address add 192.0.2.1/24 dev eth0
address add 2001:db8::1/64 dev eth0 nodad
address add fe80::1/64 dev eth0 nodad
END
chroot /userland /usr/bin/rdma link add rxe0 type rxe netdev eth0
insmod /ib_sdp.ko
# By the host's clock, an emulated Read can outlast the default.
echo 10000 >/proc/sys/net/sdp/read_wait_ms
echo 0 >/proc/sys/net/sdp/zcopy_adaptive

status=0
sh -e /script || status=$?
rmmod ib_sdp
echo "guest: exit status $status"
poweroff -f
