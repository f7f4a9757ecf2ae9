/* SPDX-License-Identifier: GPL-2.0 */
/* What the module tells and takes: SDP_INFO, /proc/net and sysctls. */
#ifndef MODULE_H
#define MODULE_H

#include <linux/sdp.h>
#include <stdbool.h>

#include "net.h"

#define MAX_GRACE_MS	10000
#define MAX_IDLE_MS	86400000

bool uses_module(void);

struct sdp_info sdp_info(int fd);
void check_rdma(int fd);
void check_fallback(int fd, enum sdp_fallback reason);
bool has_link(int fd);
/* A "both" end learns either outcome some time after it has asked. */
void wait_rdma(int fd);
void wait_fallback(int fd, enum sdp_fallback reason);

/* The case sends before a "both" end can have its link. */
void allow_tcp(void);
bool tcp_is_allowed(void);

/*
 * A "both" end copies the first bytes that it sends on a link. This sends those
 * both ways, so that the case's own can all go by ZCopy.
 */
void warm_up(struct pair p);
/* sdp_info(), without the bytes of warm_up(). */
struct sdp_info carried(int fd);
/* The socket's byte counts must come to these; over RDMA, without TCP's. */
void check_carried(int fd, long sent, long received);
/*
 * Over RDMA, @p.a sent @len bytes in all, and nine tenths by ZCopy: by the
 * kind that @p.b asks for, if it does.
 */
void check_zcopied(struct pair p, long len);

/* Does nothing in a mode that does not use the module. */
void set_zcopy_mode(int fd, enum sdp_zcopy_mode mode);
int zcopy_mode(int fd);

/* The bytes that went by either kind of ZCopy. */
long zcopy_sent(int fd);
long zcopy_received(int fd);
/* The bytes that went by any path of a link. */
long link_sent(int fd);
long link_received(int fd);

/* Binds counter() to the caller's network namespace. */
void open_counters(void);
/* A line of /proc/net/sdpstats; 0 in a mode that does not use the module. */
long counter(const char *name);
long rdma_bytes_received(void);
/* The messages sent, without credit updates, whose timing is free. */
long messages_besides_credits(void);
/* Over RDMA, waits until the counter is above @before. */
void wait_counted(const char *name, long before);

enum column {
	COLUMN_SLOT,
	COLUMN_LOCAL,
	COLUMN_REMOTE,
	COLUMN_UID,
	COLUMN_INODE,
	COLUMN_QUEUES,
	COLUMN_STATE,
	COLUMN_POLICY,
	COLUMN_TRANSPORT,
	COLUMN_DEVICE,
	COLUMN_FALLBACK,
	COLUMN_BCOPY_TX,
	COLUMN_BCOPY_RX,
	COLUMN_ZCOPY_TX,
	COLUMN_ZCOPY_RX,
	COLUMN_TCP_TX,
	COLUMN_TCP_RX,
	COLUMN_LOSSES,
	COLUMN_RETURNS,
	COLUMN_LAST_LOSS,
	COLUMN_KIND,
	COLUMNS
};

/* A row of /proc/net/sdp. */
struct row {
	char text[512];
	const char *column[COLUMNS];
};

unsigned long inode_of(int fd);
/* Reads the whole table, and checks that every row has every column. */
bool find_row(unsigned long inode, struct row *row);
/* Waits until @len bytes are queued or on offer. FIONREAD would fetch some. */
void wait_offered(int fd, long len);
void check_column(int fd, enum column column, const char *format, ...)
	__attribute__((format(printf, 3, 4)));

/* Other names are relative to net.sdp. The runner undoes a case's changes. */
#define PORT_RANGE	"ipv4/ip_local_port_range"
#define FAST_OPEN	"ipv4/tcp_fastopen"

long get_sysctl(const char *name);
int try_sysctl(const char *name, const char *text);
/* Leaves net.sdp alone in a mode that does not use the module. */
void set_sysctl(const char *name, long value);

/* For a file in sysfs or debugfs. */
long read_number(const char *path);
void write_number(const char *path, long value);

void save_sysctls(void);
void prepare_sysctls(void);
void restore_sysctls(void);

#endif /* MODULE_H */
