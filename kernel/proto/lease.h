/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The protocol state of a link that is attached to no connection. Its owner
 * sends Attach, and the other end answers. The rules are those of engine.h.
 */
#ifndef _SDP_PROTO_LEASE_H
#define _SDP_PROTO_LEASE_H

#include "credit.h"

/* A peer that sends more on a free link, with no Attach, is flooding it. */
#define SDP_LEASE_FLOOD		4096

struct sdp_lease {
	struct sdp_credit *credit;
	struct sdp_attach refusal;	/* to be sent, if it has a reason */
	u16 messages;			/* that count towards a flood */
	bool owner;			/* only this end sends Attach */
	bool active;			/* this end dialled */
	bool heard;			/* a message has come, ever */
	bool asked;			/* our Attach awaits its reply */
	bool update_due;
};

void sdp_lease_hello(struct sdp_lease *l, struct sdp_credit *credit,
		     u32 buf_size, struct sdp_hello *ours);
void sdp_lease_start(struct sdp_lease *l, const struct sdp_hello *theirs,
		     bool active, bool owner);
enum sdp_fault sdp_lease_receive(struct sdp_lease *l,
				 const struct sdp_msg *msg);
bool sdp_lease_may_attach(const struct sdp_lease *l);
void sdp_lease_attach(struct sdp_lease *l, const struct sdp_attach *attach,
		      struct sdp_msg *msg);
bool sdp_lease_next(struct sdp_lease *l, struct sdp_msg *msg);

/* Turn down the Attach that has just come. An engine would accept it. */
static inline void sdp_lease_refuse(struct sdp_lease *l,
				    const struct sdp_attach *reply)
{
	l->refusal = *reply;
}

/* An engine has finished with the link, and owes nothing on it. */
static inline void sdp_lease_renew(struct sdp_lease *l)
{
	l->messages = 0;
	l->update_due = false;
}

#endif /* _SDP_PROTO_LEASE_H */
