/* SPDX-License-Identifier: GPL-2.0 */
/* What measurements mean. Nothing here measures or prints. */
#ifndef SDPCTL_VERDICT_H
#define SDPCTL_VERDICT_H

#include "client.h"

/* Of a run's bytes: with less, the run says little about ZCopy. */
#define ZCOPY_LEAST_SHARE 0.5

/* In bytes a second; 0 if unknown. Each is the lesser of the two hosts'. */
struct evidence {
	double sdp, verbs;
	double link, pcie;
	bool software;
};

struct verdict {
	const char *limit;	/* "link", "host", "sdp" or "unknown" */
	struct text words;
};

struct verdict verdict_on_limit(const struct evidence *evidence);

/* BCopy and ZCopy at one size of message. */
struct contest {
	size_t size;
	struct figures bcopy, zcopy;
};

enum winner { BCOPY_WINS, DRAW, ZCOPY_WINS };

enum winner verdict_on_contest(const struct contest *contest);
size_t verdict_on_threshold(const struct contest *contests, size_t count);

#endif /* SDPCTL_VERDICT_H */
