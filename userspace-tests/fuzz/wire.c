// SPDX-License-Identifier: GPL-2.0
/*
 * Any bytes, as a message, a Dial, a DialAck, a refusal and a record. What the
 * codec accepts is safe to act on, and encodes to the same again.
 */
#include <string.h>

#include "fuzz.h"
#include "shim.h"

#include "../../kernel/proto/wire.h"

/* The bits of a header's byte @at that are not reserved. */
static u8 meaningful(u8 mid, u32 at)
{
	if (mid == SDP_MID_MODE_CHANGE && at >= 16)
		return at == 16 ? 0xf0 : 0;
	if (at < 20 || at >= 24)
		return 0xff;
	if (mid == SDP_MID_SWITCH)
		return at == 20 ? 0xff : 0;
	if (mid != SDP_MID_ATTACH && mid != SDP_MID_ATTACH_REPLY)
		return 0xff;
	if (at == 20)
		return 0x03;
	return at == 21 && mid == SDP_MID_ATTACH_REPLY ? 0xff : 0;
}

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

	for (u32 at = 0; at < header; at++)
		assert(wire[at] == (data[at] & meaningful(msg.mid, at)));
}

static void check_hello(const struct sdp_hello *hello)
{
	assert(hello->bufs >= SDP_MIN_BUFS && hello->max_adverts);
	assert(hello->buf_size > SDP_HEADER_MAX);
}

static void try_dial(const u8 *data, size_t size)
{
	static const u8 masks[] = { 0xff, 0xf0, 3, 0xff, 0xff, 0xff, 0xff, 0 };
	u8 wire[SDP_DIAL_LEN];
	struct sdp_dial dial;

	if (sdp_dial_decode(&dial, data, size))
		return;
	check_hello(&dial.hello);
	sdp_dial_encode(&dial, wire);
	for (u32 at = 0; at < sizeof(wire); at++)
		assert(wire[at] ==
		       (data[at] & (at < sizeof(masks) ? masks[at] : 0xff)));
}

static void try_dial_ack(const u8 *data, size_t size)
{
	static const u8 masks[SDP_DIAL_ACK_LEN] = {
		0xff, 0xf0, 1, 0xff, 0xff, 0xff, 0, 0, 0xff, 0xff, 0xff, 0xff,
		0xff, 0xff, 0xff, 0xff,
	};
	u8 wire[SDP_DIAL_ACK_LEN];
	struct sdp_hello hello;

	if (sdp_dial_ack_decode(&hello, data, size))
		return;
	check_hello(&hello);
	sdp_dial_ack_encode(&hello, wire);
	for (u32 at = 0; at < sizeof(wire); at++)
		assert(wire[at] == (data[at] & masks[at]));
}

static void try_record(const u8 *data, size_t size)
{
	u8 wire[SDP_RECORD_LEN];
	struct sdp_resume resume;

	/* From the end, so that a read beyond the record is caught. */
	if (size < sizeof(wire))
		return;
	data += size - sizeof(wire);
	if (sdp_resume_decode(&resume, data))
		return;
	sdp_resume_encode(&resume, wire);
	assert(!memcmp(wire, data, sizeof(wire)));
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
	try_dial(data, size);
	try_dial_ack(data, size);
	try_record(data, size);
	try_refusal(data, size);
	return 0;
}
