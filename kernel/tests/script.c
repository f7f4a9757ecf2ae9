// SPDX-License-Identifier: GPL-2.0
/* A scripted peer for the engine's tests. */

#include "script.h"

/* Start afresh, with @bufs buffers at each end. */
void sdp_script_connect(struct sdp_script *s, u16 bufs, u8 max_adverts,
			bool active)
{
	struct sdp_hello ours, theirs = {
		.buf_size = SDP_BSDH_LEN + SCRIPT_PEER_PAYLOAD,
		.bufs = bufs,
		.max_adverts = max_adverts,
	};

	*s = (struct sdp_script) { .test = s->test, .bufs = bufs };
	sdp_engine_init(&s->e, &s->credit, SCRIPT_BUF_SIZE);
	sdp_credit_posted(&s->credit, bufs);
	sdp_engine_hello(&s->e, &ours);
	sdp_engine_start(&s->e, &theirs, active);
}

/* Start afresh, as the passive end of an established connection. */
void sdp_script_restart(struct sdp_script *s)
{
	sdp_script_connect(s, SCRIPT_BUFS, U8_MAX, false);
	PEER_SENDS(s, DATA);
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

/* Sequence and credit fields that @msg leaves at 0 are filled in. */
void sdp_script_receive(struct sdp_script *s, struct sdp_msg *msg,
			enum sdp_fault fault, int line)
{
	if (!s->crossing)
		s->ack = s->credit.tx_seq;
	msg->mseq = msg->mseq ?: ++s->seq;
	msg->mseq_ack = msg->mseq_ack ?: s->ack;
	msg->bufs = msg->bufs ?: s->bufs;
	KUNIT_ASSERT_EQ_MSG(s->test, sdp_engine_receive(&s->e, msg, &s->event),
			    fault, "at line %d", line);
}

/* Fetch the next message that is due. @mid is -1 if none should be. */
void sdp_script_next(struct sdp_script *s, int mid, int line)
{
	bool due = sdp_engine_next_control(&s->e, &s->out) ||
		   sdp_engine_next_idle(&s->e, &s->out);

	KUNIT_ASSERT_EQ_MSG(s->test, due ? s->out.mid : -1, mid, "at line %d",
			    line);
}
