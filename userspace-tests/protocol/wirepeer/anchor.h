/* SPDX-License-Identifier: GPL-2.0 */
/* The peer's end of the TCP connection: a plain socket. */
#ifndef WIREPEER_ANCHOR_H
#define WIREPEER_ANCHOR_H

#include <netinet/in.h>

#include "codec.h"

struct anchor {
	int fd;
	struct name name, their_name;
	uint32_t tx_seq, rx_seq;	/* of the next byte, records included */
};

void anchor_start(struct anchor *anchor, int fd);
void anchor_write(struct anchor *anchor, const uint8_t *bytes, size_t len,
		  int flags);
void anchor_read(struct anchor *anchor, uint8_t *bytes, size_t len);
void anchor_nudge(const struct anchor *anchor);
void anchor_expect_end(struct anchor *anchor, int error);
void anchor_finish(struct anchor *anchor);
void anchor_reset(struct anchor *anchor);

#endif /* WIREPEER_ANCHOR_H */
