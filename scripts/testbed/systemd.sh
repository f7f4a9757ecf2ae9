#!/busybox sh
# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=dash
#
# Makes /new fit for systemd, which is then to start the journal, D-Bus and the
# agent, and nothing that the host has enabled, masked or generated.
set -eu
cd /new

# The host may be a container.
rm -f .dockerenv usr/sbin/policy-rc.d etc/fstab etc/hostname etc/machine-id
tr -d - </proc/sys/kernel/random/uuid >etc/machine-id

rm -rf etc/systemd usr/local/lib/systemd usr/lib/systemd/system/*.target.wants
for generator in usr/lib/systemd/system-generators/*; do
	case $generator in
	*/systemd-*) rm -f "$generator" ;;
	*) [ -e "/layer/$generator" ] || rm -f "$generator" ;;
	esac
done

# No maintainer script has run.
grep -q ^messagebus: etc/group || echo messagebus:x:499: >>etc/group
grep -q ^messagebus: etc/passwd ||
	echo messagebus:x:499:499::/nonexistent:/usr/sbin/nologin >>etc/passwd

cp /settings run/settings
mkdir -p etc/systemd/system/multi-user.target.wants
cd etc/systemd
# An emulated guest on a busy host can take any time.
cat >system.conf <<END
[Manager]
DefaultTimeoutStartSec=infinity
END
cat >journald.conf <<END
[Journal]
Storage=volatile
ReadKMsg=no
END

cd system
ln -s /usr/lib/systemd/system/multi-user.target default.target
# It might hide the checkout.
ln -s /dev/null tmp.mount
ln -s ../agent.service multi-user.target.wants
# As a session's leader, the agent would take its serial port for a terminal.
cat >agent.service <<END
[Unit]
Description=The test bed's agent
Wants=systemd-journald.service dbus.service
After=systemd-journald.service dbus.service

[Service]
ExecStart=/usr/bin/env -i /bin/sh -c '. /run/settings; bash /run/agent; exit'
StandardOutput=journal+console
IgnoreSIGPIPE=no
OOMPolicy=continue
TasksMax=infinity
END
