// SPDX-License-Identifier: GPL-2.0
/* Apart from the rest, because linux/tcp.h clashes with netinet/tcp.h. */
#include <linux/tcp.h>
#include <netinet/in.h>

#include "check.h"
#include "tcp_counts.h"

struct tcp_counts tcp_counts(int fd)
{
	struct tcp_info info = { };
	socklen_t len = sizeof(info);

	OK(getsockopt(fd, IPPROTO_TCP, TCP_INFO, &info, &len));
	return (struct tcp_counts){
		.segments_in = info.tcpi_segs_in,
		.received = (long)info.tcpi_bytes_received,
		.acked = (long)info.tcpi_bytes_acked,
		.not_sent = info.tcpi_notsent_bytes,
	};
}
