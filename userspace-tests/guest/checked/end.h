/* SPDX-License-Identifier: GPL-2.0 */
/* One end of a one-way stream, and its calls. The storms use these too. */
#ifndef END_H
#define END_H

#include "../../socket/harness/harness.h"

#define MAX_CALL	(256 * KIB)
#define MIN_CALL	(16 * KIB)	/* and the ZCopy threshold */
#define CALL_ROOM	(MAX_CALL + PAGE)

enum path { PATH_BCOPY, PATH_READ, PATH_WRITE, PATHS };

/* In any weather, calls may also be tiny, non-blocking or MSG_WAITALL. */
struct weather {
	bool timeouts;		/* and pauses that make them run out */
	bool all_senders;	/* MSG_ZEROCOPY and sendfile() too */
	size_t max_call;
};

struct end {
	enum path path;
	bool sends;
	bool switches;		/* its policy is "both" */
	bool hasty;		/* close without waiting for the peer */
	int fd;			/* -1 once closed */
	unsigned int random;
	size_t origin;		/* the stream's position in the test data */
	char *buffer;		/* CALL_ROOM bytes for the next call */
	atomic_size_t limit;	/* close after this many bytes */
	atomic_bool resting;	/* only watch for an error */

	const struct weather *weather;	/* NULL: large, blocking calls */
	char *spare;		/* the buffer that sits the next call out */
	int file;		/* holds the whole stream */
	const char *mapped;
	long notices_due;

	atomic_size_t bytes;	/* accepted by send(), or received */
	atomic_size_t on_path;	/* by @path; if it @switches, by any RDMA */
	atomic_bool ended;
	bool eof;
	int error;
	atomic_uint meddled;	/* calls that were meddled with */
	bool unmapped;		/* the last call lost its buffer to that */
};

void init_end(struct end *end, enum path path, bool sends, unsigned int seed);
ssize_t plain_call(struct end *end, char *at, size_t len);
bool step(struct end *end, typeof(plain_call) call);
void weather_out(struct end *end);
size_t bytes_on_path(const struct sdp_info *info, enum path path);

#endif /* END_H */
