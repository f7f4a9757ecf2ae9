// SPDX-License-Identifier: GPL-2.0
/*
 * Any bytes, as a message, a Hello, a HelloAck and a refusal. What the codec
 * accepts is safe to act on, and encodes to the same again.
 */
#include <string.h>

#include "fuzz.h"
#include "shim.h"

#include "../../kernel/proto/wire.h"

static void try_message(const u8 *data, size_t size)
{
	u8 wire[SDP_HEADER_MAX];
	struct sdp_msg msg;
	u32 header;

	if (sdp_msg_decode(&msg, data, size))
		return;
	header = sdp_msg_encode(&msg, wire);
	assert(header >= SDP_BSDH_LEN && header + msg.payload == size);
	assert(msg.payload || !(msg.flags & SDP_FLAG_OOB_PRES));
	assert(!msg.advert.len ||
	       msg.advert.len - 1 <= UINT64_MAX - msg.advert.va);

	/* The rest of a ModeChange is reserved. */
	if (msg.mid == SDP_MID_MODE_CHANGE)
		header = SDP_BSDH_LEN;
	assert(!memcmp(wire, data, header));
}

static void try_hello(u8 mid, const u8 *data, size_t size)
{
	struct sdp_hello hello, again;
	u8 wire[SDP_HELLO_LEN];
	u32 len;

	if (sdp_hello_decode(&hello, mid, data, size))
		return;
	assert(hello.bufs >= SDP_MIN_BUFS && hello.max_adverts);
	assert(hello.buf_size > SDP_HEADER_MAX);

	len = sdp_hello_encode(&hello, mid, wire);
	assert(len <= size && !sdp_hello_decode(&again, mid, wire, len));
	assert(again.buf_size == hello.buf_size && again.bufs == hello.bufs &&
	       again.port == hello.port &&
	       again.ip_version == hello.ip_version &&
	       again.max_adverts == hello.max_adverts &&
	       again.can_invalidate == hello.can_invalidate);
}

static void try_refusal(const u8 *data, size_t size)
{
	enum sdp_refusal why = sdp_refusal_decode(data, size);
	u8 wire[SDP_REFUSAL_LEN];

	sdp_refusal_encode(why, wire);
	assert(!why || memmem(data, size, wire, sizeof(wire)));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	try_message(data, size);
	try_hello(SDP_MID_HELLO, data, size);
	try_hello(SDP_MID_HELLO_ACK, data, size);
	try_refusal(data, size);
	return 0;
}
