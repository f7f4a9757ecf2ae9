/* SPDX-License-Identifier: GPL-2.0 */
/* Making the same calls on a TCP pair and on an SDP pair, and comparing. */
#ifndef LOCKSTEP_H
#define LOCKSTEP_H

#include <stdbool.h>

#include "data.h"
#include "loss.h"

/* Each direction carries no more, so that no buffer ever fills. */
#define LOCKSTEP_BYTES	MIB

enum action {
	DO_SEND,		/* @size bytes, with the flags @what */
	DO_SENDFILE,
	DO_RECV,		/* what has arrived, with the flags @what */
	DO_AWAIT,		/* a blocking receive of what is on its way */
	DO_SPLICE,
	DO_NOTICES,		/* read the error queue */
	DO_ERROR,		/* SO_ERROR */
	DO_SOCKET_OPTION,	/* set @what to @size */
	DO_TCP_OPTION,
	DO_SHUTDOWN,
	DO_CLOSE,
	DO_ABORT,
	DO_DRAIN,		/* wait for all acknowledgements */
	/* TCP's pair has no part in these. */
	DO_ATTACH,		/* give a link time to come */
	DO_IDLE,		/* let it go back, for @size microseconds */
	DO_KILL,		/* after @size packets */
};

struct step {
	enum action action;
	int end;		/* 0 is the client */
	int what;
	long size;
};

/*
 * Steps that no longer apply are skipped, so any part of a sequence is one too.
 * Returns NULL, or the first difference that lasted for @patience_ms; @count is
 * then cut to the steps that were begun.
 */
const char *run_in_lockstep(struct policies policies, const struct step *steps,
			    int *count, long patience_ms);
void print_step(const struct step *step);

#endif /* LOCKSTEP_H */
