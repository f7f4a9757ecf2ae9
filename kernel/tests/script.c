// SPDX-License-Identifier: GPL-2.0
/* A scripted peer for the engine's tests. */

#include "script.h"

/* Start a new attachment, on the credits as they are. */
void sdp_script_attach(struct sdp_script *s, u8 max_adverts)
{
	struct sdp_hello theirs = {
		.buf_size = SDP_BSDH_LEN + SCRIPT_PEER_PAYLOAD,
		.max_adverts = max_adverts,
	};

	sdp_engine_init(&s->e, &s->credit, SCRIPT_BUF_SIZE, &theirs);
}

/* Start afresh, with @bufs buffers at each end and one update received. */
void sdp_script_connect(struct sdp_script *s, u16 bufs, u8 max_adverts)
{
	*s = (struct sdp_script) {
		.test = s->test,
		.credit.tx_limit = bufs,
		.credit.rx_limit = bufs,
		.credit.posted = bufs,
		.bufs = bufs,
	};
	sdp_script_attach(s, max_adverts);
	PEER_SENDS(s, DATA);
}

void sdp_script_restart(struct sdp_script *s)
{
	sdp_script_connect(s, SCRIPT_BUFS, U8_MAX);
}

int sdp_script_init(struct kunit *test)
{
	struct sdp_script *s = kunit_kzalloc(test, sizeof(*s), GFP_KERNEL);

	KUNIT_ASSERT_NOT_NULL(test, s);
	test->priv = s;
	s->test = test;
	sdp_script_restart(s);
	return 0;
}

static enum sdp_fault sdp_script_deliver(struct sdp_script *s,
					 const struct sdp_msg *msg)
{
	enum sdp_fault fault;

	if (s->layer == SCRIPT_LEASE)
		return sdp_lease_receive(&s->lease, msg);
	fault = sdp_engine_receive(&s->e, msg, &s->event);
	if (fault || s->layer == SCRIPT_ENGINE)
		return fault;
	return sdp_anchor_receive(&s->a, &s->e, msg);
}

/* Sequence and credit fields that @msg leaves at 0 are filled in. */
void sdp_script_receive(struct sdp_script *s, struct sdp_msg *msg,
			enum sdp_fault fault, int line)
{
	if (!s->crossing)
		s->ack = s->credit.tx_seq;
	msg->mseq = msg->mseq ?: ++s->seq;
	msg->mseq_ack = msg->mseq_ack ?: s->ack;
	msg->bufs = msg->bufs ?: s->bufs;
	KUNIT_ASSERT_EQ_MSG(s->test, sdp_script_deliver(s, msg), fault,
			    "at line %d", line);
}

static bool sdp_script_fetch(struct sdp_script *s)
{
	if (s->layer == SCRIPT_LEASE)
		return sdp_lease_next(&s->lease, &s->out);
	if (s->layer == SCRIPT_ANCHOR &&
	    sdp_anchor_next(&s->a, &s->e, !s->full, &s->out))
		return true;
	return sdp_engine_next_control(&s->e, &s->out) ||
	       sdp_engine_next_idle(&s->e, &s->out);
}

/* Fetch the next message that is due. @mid is -1 if none should be. */
void sdp_script_next(struct sdp_script *s, int mid, int line)
{
	bool due = sdp_script_fetch(s);

	KUNIT_ASSERT_EQ_MSG(s->test, due ? s->out.mid : -1, mid, "at line %d",
			    line);
}
