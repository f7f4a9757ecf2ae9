/* SPDX-License-Identifier: GPL-2.0 */
/* A message that breaks a rule, and the state that it needs to do so. */
#ifndef WIREPEER_OFFENCE_H
#define WIREPEER_OFFENCE_H

#include "rig.h"

/* Bytes that the program has yet to read when the fault comes. */
#define UNREAD		100

#define SEND(...)	(&(const struct offence){ __VA_ARGS__ })
#define TEN_BYTES	{ DATA, .payload = 10 }
#define ADVERT(mid, len, ...)	{ mid, .word = (len), .key = 1, __VA_ARGS__ }

struct offence {
	void (*scene)(struct rig *rig);
	struct message message;
	/* Added to what is right: */
	int64_t len, mseq, mseq_ack, bufs;
	/* Bytes to leave off, with Len to match. */
	size_t cut;
};

void offence_commit(struct rig *rig, const struct offence *offence);

#endif /* WIREPEER_OFFENCE_H */
