// SPDX-License-Identifier: GPL-2.0
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "harness.h"

/* Emulation is too slow for the default: "both" would fall back by chance. */
#define FALLBACK_TIMEOUT_MS	7000
#define SYSCTL_ROOM		32

static const char * const sysctls[] = {
	"zcopy_threshold",
	"zcopy_grace_ms",
	"read_wait_ms",
	"connect_timeout_ms",
	"fallback_timeout_ms",
	"fallback_cache_ms",
	"attach_bytes",
	"attach_calls",
	"idle_ms",
	"keep_ms",
	"iwarp",
	PORT_RANGE,
	FAST_OPEN,
};

static char saved_sysctls[ARRAY_SIZE(sysctls)][SYSCTL_ROOM];
static int counters_fd = -1;
static bool tcp_allowed;
static unsigned long warmed_up[64];	/* inodes */
static size_t warmed_up_count;

bool uses_module(void)
{
	return settings.mode->client_policy != PLAIN_TCP;
}

struct sdp_info sdp_info(int fd)
{
	struct sdp_info info;
	socklen_t len = sizeof(info);

	OK(getsockopt(fd, SOL_SDP, SDP_INFO, &info, &len));
	CHECK_EQ(len, sizeof(info));
	return info;
}

void check_rdma(int fd)
{
	struct sdp_info info = sdp_info(fd);

	CHECK_EQ(info.fallback, SDP_FALLBACK_NONE);
	if (settings.device == ON_SIW)
		CHECK_EQ(info.transport, SDP_TRANSPORT_IWARP);
	else if (settings.device == ON_IB)
		CHECK_EQ(info.transport, SDP_TRANSPORT_IB);
	else
		CHECK_EQ(info.transport, SDP_TRANSPORT_ROCE);
}

void check_fallback(int fd, enum sdp_fallback reason)
{
	struct sdp_info info = sdp_info(fd);

	CHECK_EQ(info.transport, SDP_TRANSPORT_TCP);
	CHECK_EQ(info.fallback, reason);
}

bool has_link(int fd)
{
	return sdp_info(fd).transport > SDP_TRANSPORT_TCP;
}

/* Has it got a link, or a reason that waiting will not remove? */
static bool decided(int fd)
{
	struct sdp_info info = sdp_info(fd);

	return info.policy != SDP_POLICY_BOTH ||
	       info.fallback != SDP_FALLBACK_IDLE;
}

void wait_rdma(int fd)
{
	WAIT_UNTIL(decided(fd));
	check_rdma(fd);
}

void wait_fallback(int fd, enum sdp_fallback reason)
{
	WAIT_UNTIL(decided(fd));
	check_fallback(fd, reason);
}

void allow_tcp(void)
{
	tcp_allowed = settings.mode->client_policy == SDP_POLICY_BOTH;
}

bool tcp_is_allowed(void)
{
	return tcp_allowed;
}

void warm_up(struct pair p)
{
	if (!over_rdma() || (settings.mode->client_policy == SDP_POLICY_SDP &&
			     settings.mode->server_policy == SDP_POLICY_SDP))
		return;
	send_data(p.a, 0, 1);
	recv_data(p.b, 0, 1);
	send_data(p.b, 0, 1);
	recv_data(p.a, 0, 1);
	WAIT_UNTIL(link_sent(p.a) == 1 && link_sent(p.b) == 1);
	CHECK_LT(warmed_up_count, ARRAY_SIZE(warmed_up));
	warmed_up[warmed_up_count++] = inode_of(p.a);
	warmed_up[warmed_up_count++] = inode_of(p.b);
}

struct sdp_info carried(int fd)
{
	struct sdp_info info = sdp_info(fd);

	for (size_t i = 0; i < warmed_up_count; i++) {
		if (warmed_up[i] == inode_of(fd)) {
			info.bcopy_tx_bytes--;
			info.bcopy_rx_bytes--;
		}
	}
	return info;
}

void set_zcopy_mode(int fd, enum sdp_zcopy_mode mode)
{
	if (uses_module())
		set_option(fd, SOL_SDP, SDP_ZCOPY_MODE, mode);
}

int zcopy_mode(int fd)
{
	return get_option(fd, SOL_SDP, SDP_ZCOPY_MODE);
}

long zcopy_sent(int fd)
{
	struct sdp_info info = sdp_info(fd);

	return (long)(info.zcopy_read_tx_bytes + info.zcopy_write_tx_bytes);
}

long zcopy_received(int fd)
{
	struct sdp_info info = sdp_info(fd);

	return (long)(info.zcopy_read_rx_bytes + info.zcopy_write_rx_bytes);
}

long link_sent(int fd)
{
	return (long)carried(fd).bcopy_tx_bytes + zcopy_sent(fd);
}

long link_received(int fd)
{
	return (long)carried(fd).bcopy_rx_bytes + zcopy_received(fd);
}

static long bytes_sent(int fd)
{
	return link_sent(fd) + (long)sdp_info(fd).tcp_tx_bytes;
}

void check_carried(int fd, long sent, long received)
{
	if (!uses_module())
		return;
	WAIT_UNTIL(bytes_sent(fd) >= sent);
	CHECK_EQ(bytes_sent(fd), sent);
	CHECK_EQ(link_received(fd) + sdp_info(fd).tcp_rx_bytes, received);
	if (over_rdma()) {
		CHECK_EQ(sdp_info(fd).tcp_tx_bytes, 0);
		CHECK_EQ(sdp_info(fd).tcp_rx_bytes, 0);
	}
}

void check_zcopied(struct pair p, long len)
{
	if (!over_rdma())
		return;
	check_carried(p.a, len, 0);
	check_carried(p.b, 0, len);
	CHECK_GE(zcopy_sent(p.a), len * 9 / 10);
	CHECK_EQ(zcopy_received(p.b), zcopy_sent(p.a));
	if (zcopy_mode(p.b) != SDP_ZCOPY_WRITE)
		CHECK_EQ(sdp_info(p.b).zcopy_write_rx_bytes, 0);
	/* Less than a message's worth of room is always filled by a Read. */
	if (zcopy_mode(p.b) == SDP_ZCOPY_WRITE)
		CHECK_GE(sdp_info(p.b).zcopy_write_rx_bytes, len * 9 / 10);
}

void open_counters(void)
{
	if (uses_module())
		counters_fd = OK(open("/proc/net/sdpstats",
				      O_RDONLY | O_CLOEXEC));
}

long counter(const char *name)
{
	char text[4096], *rest = text, *line;

	if (!uses_module())
		return 0;
	text[OK(pread(counters_fd, text, sizeof(text) - 1, 0))] = '\0';
	while ((line = strsep(&rest, "\n"))) {
		char *colon = strchr(line, ':');

		if (colon && !strcmp(strsep(&line, " :"), name))
			return strtol(colon + 1, NULL, 10);
	}
	FAIL("/proc/net/sdpstats has no %s", name);
}

long rdma_bytes_received(void)
{
	return counter("bcopy_rx_bytes") + counter("zcopy_read_rx_bytes") +
	       counter("zcopy_write_rx_bytes");
}

long messages_besides_credits(void)
{
	long updates, messages;

	do {
		updates = counter("credit_updates_tx");
		messages = counter("messages_tx");
	} while (counter("credit_updates_tx") != updates);
	return messages - updates;
}

void wait_counted(const char *name, long before)
{
	if (over_rdma())
		WAIT_UNTIL(counter(name) > before);
}

unsigned long inode_of(int fd)
{
	struct stat status;

	OK(fstat(fd, &status));
	return status.st_ino;
}

static bool read_row(FILE *table, struct row *row)
{
	char *rest;

	if (!fgets(row->text, sizeof(row->text), table))
		return false;
	for (int i = 0; i < COLUMNS; i++) {
		row->column[i] = strtok_r(i ? NULL : row->text, "\n ", &rest);
		CHECK(row->column[i]);
	}
	return true;
}

bool find_row(unsigned long inode, struct row *row)
{
	FILE *table = fopen("/proc/net/sdp", "r");
	bool found = false;
	struct row other;

	CHECK(table);
	CHECK(read_row(table, &other));
	CHECK(!strcmp(other.column[COLUMN_LOCAL], "local_address"));
	while (!found && read_row(table, row))
		found = strtoul(row->column[COLUMN_INODE], NULL, 10) == inode;
	while (read_row(table, &other))
		continue;
	CHECK(!ferror(table));
	OK(fclose(table));
	return found;
}

void wait_offered(int fd, long len)
{
	struct row row;

	WAIT_UNTIL(find_row(inode_of(fd), &row) &&
		   strtol(row.column[COLUMN_QUEUES], NULL, 16) == len);
}

void check_column(int fd, enum column column, const char *format, ...)
{
	char expected[128];
	struct row row;
	va_list args;

	va_start(args, format);
	OK(vsnprintf(expected, sizeof(expected), format, args));
	va_end(args);
	CHECK(find_row(inode_of(fd), &row));
	if (strcmp(row.column[column], expected) != 0)
		FAIL("column %d of /proc/net/sdp is %s, not %s", column,
		     row.column[column], expected);
}

static int open_sysctl(const char *name, int flags)
{
	char path[128];

	OK(snprintf(path, sizeof(path), "/proc/sys/net/%s%s",
		    strchr(name, '/') ? "" : "sdp/", name));
	return OK(open(path, flags));
}

static bool sysctl_exists(const char *name)
{
	return uses_module() || strchr(name, '/');
}

static void read_and_close(int fd, char *text)
{
	text[OK(read(fd, text, SYSCTL_ROOM - 1))] = '\0';
	OK(close(fd));
}

static void read_sysctl(const char *name, char *text)
{
	read_and_close(open_sysctl(name, O_RDONLY), text);
}

static long number_in(int fd)
{
	char text[SYSCTL_ROOM];

	read_and_close(fd, text);
	return strtol(text, NULL, 0);
}

long get_sysctl(const char *name)
{
	return number_in(open_sysctl(name, O_RDONLY));
}

long read_number(const char *path)
{
	return number_in(OK(open(path, O_RDONLY)));
}

int try_sysctl(const char *name, const char *text)
{
	int fd = open_sysctl(name, O_WRONLY);
	ssize_t written = write(fd, text, strlen(text));

	OK(close(fd));
	return written < 0 ? -1 : 0;
}

void set_sysctl(const char *name, long value)
{
	char text[SYSCTL_ROOM];

	if (!sysctl_exists(name))
		return;
	OK(snprintf(text, sizeof(text), "%ld", value));
	OK(try_sysctl(name, text));
}

void write_number(const char *path, long value)
{
	int fd = open(path, O_WRONLY);

	if (fd < 0)
		FAIL("this needs another guest: %s: %m", path);
	OK(dprintf(fd, "%ld\n", value));
	OK(close(fd));
}

void save_sysctls(void)
{
	for (size_t i = 0; i < ARRAY_SIZE(sysctls); i++)
		if (sysctl_exists(sysctls[i]))
			read_sysctl(sysctls[i], saved_sysctls[i]);
}

void prepare_sysctls(void)
{
	if (settings.mode->asking != ASK_AS_SHIPPED)
		set_sysctl("fallback_timeout_ms", FALLBACK_TIMEOUT_MS);
	if (settings.mode->asking == ASK_AT_ONCE) {
		set_sysctl("attach_bytes", 0);
		set_sysctl("idle_ms", MAX_IDLE_MS);
	}
}

/* Writing some of them sets work going, so the unchanged are left alone. */
void restore_sysctls(void)
{
	char text[SYSCTL_ROOM];

	for (size_t i = 0; i < ARRAY_SIZE(sysctls); i++) {
		if (!sysctl_exists(sysctls[i]))
			continue;
		read_sysctl(sysctls[i], text);
		if (strcmp(text, saved_sysctls[i]) != 0)
			OK(try_sysctl(sysctls[i], saved_sysctls[i]));
	}
}
