/* SPDX-License-Identifier: GPL-2.0 */
/* The part of TCP_INFO that glibc's struct tcp_info lacks. */
#ifndef TCP_COUNTS_H
#define TCP_COUNTS_H

struct tcp_counts {
	long segments_in;
	long received;		/* bytes; a FIN counts as one */
	long acked;		/* likewise, and so does a client's SYN */
	long not_sent;
};

struct tcp_counts tcp_counts(int fd);

#endif /* TCP_COUNTS_H */
