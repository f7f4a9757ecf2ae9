// SPDX-License-Identifier: GPL-2.0
/* Data calls of random sizes and kinds, and the check of what they move. */
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/sendfile.h>

#include "end.h"

#define MAX_TIMEOUT_MS	8

/* Both ends of a stream need the same @seed. A buffer is kept for reuse. */
void init_end(struct end *end, enum path path, bool sends, unsigned int seed)
{
	char *buffer = end->buffer ?: new_buffer(CALL_ROOM);

	seed = seed * PATHS + path;
	*end = (struct end) {
		.path = path,
		.sends = sends,
		.fd = -1,
		.origin = rand_r(&seed),
		.buffer = buffer,
		.limit = SIZE_MAX,
	};
	end->random = seed + sends;
}

static size_t below(struct end *end, size_t limit)
{
	return rand_r(&end->random) % limit;
}

static size_t random_size(struct end *end)
{
	size_t most = end->weather ? end->weather->max_call : MAX_CALL;
	size_t limits[] = { 64, 16 * KIB, most, most };

	if (!end->weather)
		return MIN_CALL + below(end, most - MIN_CALL);
	return 1 + below(end, limits[below(end, ARRAY_SIZE(limits))]);
}

ssize_t plain_call(struct end *end, char *at, size_t len)
{
	return end->sends ? send(end->fd, at, len, MSG_NOSIGNAL) :
			    recv(end->fd, at, len, 0);
}

/* One @call, of any size and alignment. Returns false if it failed. */
bool step(struct end *end, typeof(plain_call) call)
{
	size_t len = random_size(end), pos = end->origin + end->bytes;
	char *at = end->buffer + below(end, PAGE);
	ssize_t moved;

	len = MIN(len, end->limit - end->bytes);
	if (end->sends)
		fill_pattern(at, pos, len);
	end->unmapped = false;
	moved = call(end, at, len);
	if (moved < 0) {
		if (errno != EINTR && !(end->unmapped && errno == EFAULT))
			end->error = errno;
		return false;
	}

	/* The buffer is ours again, so the peer must never see this. */
	if (end->sends)
		memset(at, 0, len);
	else if (!end->unmapped)
		verify(at, pos, moved);
	if (end->spare)
		memset(at, 0, moved);
	end->eof = !moved;
	end->bytes += moved;
	return true;
}

static ssize_t random_call(struct end *end, char *at, size_t len)
{
	off_t pos = (off_t)(end->origin + end->bytes);
	int flags = below(end, 4) ? 0 : MSG_DONTWAIT;
	size_t kind = below(end, 4);
	ssize_t sent;

	if (end->weather->timeouts) {
		if (!below(end, 8))
			usleep(below(end, 2 * MAX_TIMEOUT_MS * 1000));
		set_timeout(end->fd, end->sends ? SO_SNDTIMEO : SO_RCVTIMEO,
			    below(end, 2) ? 1 + below(end, MAX_TIMEOUT_MS) : 0);
	}
	if (!end->sends)
		return recv(end->fd, at, len, flags | (kind ? 0 : MSG_WAITALL));
	if (!end->mapped || kind > 1)
		return send(end->fd, at, len, flags);
	if (kind)
		return sendfile(end->fd, end->file, &pos, len);
	sent = send(end->fd, end->mapped + pos, len, flags | MSG_ZEROCOPY);
	end->notices_due += sent > 0;
	return sent;
}

/* Nothing may land in a receiver's buffer after its call has returned. */
static void swap_buffers(struct end *end)
{
	char *next = end->spare;

	check_zeroed(next, end->weather->max_call + PAGE);
	end->spare = end->buffer;
	end->buffer = next;
}

/* Moves all of @end->limit bytes in its weather. Any error is a failure. */
void weather_out(struct end *end)
{
	struct pollfd ready = { end->fd, end->sends ? POLLOUT : POLLIN, 0 };
	size_t len = end->origin + end->limit;

	if (!end->sends) {
		end->spare = new_buffer(CALL_ROOM);
	} else if (end->weather->all_senders) {
		end->file = new_pattern_file(len);
		end->mapped = map_file(end->file, len, PROT_READ);
		set_option(end->fd, SOL_SOCKET, SO_ZEROCOPY, 1);
	}
	while (end->bytes < end->limit) {
		if (!step(end, random_call) && end->error) {
			CHECK_EQ(end->error, EAGAIN);
			end->error = 0;
			CHECK(poll(&ready, 1, -1) > 0 || errno == EINTR);
		}
		CHECK(!end->eof);
		if (end->spare)
			swap_buffers(end);
		if (end->notices_due)
			end->notices_due -= count_notices(end->fd);
	}
	if (end->sends)
		wait_notices(end->fd, end->notices_due);
}

size_t bytes_on_path(const struct sdp_info *info, enum path path)
{
	if (path == PATH_BCOPY)
		return info->bcopy_tx_bytes + info->bcopy_rx_bytes;
	if (path == PATH_READ)
		return info->zcopy_read_tx_bytes + info->zcopy_read_rx_bytes;
	return info->zcopy_write_tx_bytes + info->zcopy_write_rx_bytes;
}
