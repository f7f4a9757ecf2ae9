#!/busybox sh
# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=dash
#
# A guest's first process. Its root is the host's, read only, under a layer
# in memory that takes all writes. Only /share reaches the host.
set -eu
echo "guest: init started"

/busybox mkdir -p /bin /proc /host /memory /new /checkout
/busybox mount -t proc proc /proc
/busybox --install -s /bin
# shellcheck source=/dev/null
. /settings

mount_9p() {
	mkdir -p "$2"
	mount -t 9p -o "trans=virtio,version=9p2000.L,msize=512000,$3" "$1" "$2"
}

for driver in /drivers/*.ko; do
	[ ! -e "$driver" ] || insmod "$driver"
done

mount_9p host /host ro,cache=loose
lower=/host
if [ -n "${layer?}" ]; then
	mount_9p layer /layer ro,cache=loose
	lower=/layer:/host
fi
mount -t tmpfs -o mode=755 memory /memory
mkdir /memory/upper /memory/work
mount -t overlay root /new \
	-o "lowerdir=$lower,upperdir=/memory/upper,workdir=/memory/work"
xargs -0 -r chmod a+rX </private

# The mounts below might hide the checkout.
mount --bind "/new${checkout?}" /checkout
mount -t proc proc /new/proc
mount -t sysfs sysfs /new/sys
mount -t debugfs debugfs /new/sys/kernel/debug
mount -t tracefs tracefs /new/sys/kernel/tracing
mount -t devtmpfs devtmpfs /new/dev
mkdir /new/dev/pts /new/dev/shm
mount -t devpts devpts /new/dev/pts
mount -t tmpfs shm /new/dev/shm
mount -t tmpfs -o mode=755 run /new/run
mkdir -p "/new$checkout"
mount --move /checkout "/new$checkout"
mount_9p share /new/share cache=none
if [ -n "${module_root?}" ]; then
	mkdir -p /new/usr/lib/modules
	mount --bind "/host$module_root/lib/modules" /new/usr/lib/modules
fi

ln -s /proc/self/fd /new/dev/fd
ln -s fd/0 /new/dev/stdin
ln -s fd/1 /new/dev/stdout
ln -s fd/2 /new/dev/stderr
hostname "guest${number?}"
rm -f /new/etc/hosts /new/etc/resolv.conf
printf '%s\n' "127.0.0.1 localhost guest$number" "::1 localhost" >/new/etc/hosts
echo 7 >/proc/sys/kernel/printk

cp /agent /new/run/agent
if [ -n "${systemd-}" ]; then
	/systemd
	exec switch_root /new /usr/lib/systemd/systemd
fi
exec switch_root /new /bin/bash /run/agent
