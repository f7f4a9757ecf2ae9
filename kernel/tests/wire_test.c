// SPDX-License-Identifier: GPL-2.0
/* The codec, against bytes written out by hand. */

#include <kunit/test.h>

#include "proto/wire.h"

#define POISON		0xa5
#define WIRE_MAX	196	/* the most private data that IB brings */

/* One base header, with every byte different, as bytes and as fields. */
#define BSDH(mid, flags, len) \
	[0] = mid, flags, 0x01, 0x02, 0x00, 0x00, 0x00, len, \
	0x83, 0x04, 0x05, 0x06, 0x97, 0x08, 0x09, 0x0a
#define MSG(name, ...) { \
	.mid = SDP_MID_##name, .bufs = 0x0102, .mseq = 0x83040506, \
	.mseq_ack = 0x9708090a, __VA_ARGS__ }

#define ADVERT_BYTES \
	[16] = 0x81, 0x12, 0x13, 0x14,	/* Len */ \
	[20] = 0xa1, 0x22, 0x23, 0x24,	/* R_Key */ \
	[24] = 0xb1, 0x32, 0x33, 0x34, 0x35, 0x36, 0x37, 0x38
#define ADVERT \
	{ .len = 0x81121314, .rkey = 0xa1222324, .va = 0xb132333435363738 }

#define NAME_BYTES(at) \
	[at] = 0xe1, 0x62, 0x63, 0x64,	/* the sequence number */ \
	0xc3, 0x50, 0x01, 0xbb		/* the two ports */
#define NAME	{ .seq = 0xe1626364, .port = 50000, .peer_port = 443 }

#define LEN_AT		7	/* the low byte of the BSDH's Len */

struct vector {
	struct sdp_msg msg;
	u8 wire[40];
};

static const struct vector vectors[] = {
	{ MSG(SEND_SM),			{ BSDH(0x04, 0, 16) } },
	{ MSG(RDMA_WR_COMPL, .count = 0xc1424344),
	  { BSDH(0x05, 0, 20), 0xc1, 0x42, 0x43, 0x44 } },
	{ MSG(RDMA_RD_COMPL, .count = 65537, .flags = SDP_FLAG_REQ_PIPE),
	  { BSDH(0x06, 0x04, 20), 0x00, 0x01, 0x00, 0x01 } },
	{ MSG(MODE_CHANGE, .mode = SDP_MODE_BUFFERED),
	  { BSDH(0x07, 0, 20), 0x00, 0, 0, 0 } },
	{ MSG(MODE_CHANGE, .mode = SDP_MODE_COMBINED),
	  { BSDH(0x07, 0, 20), 0x10, 0, 0, 0 } },
	{ MSG(MODE_CHANGE, .mode = SDP_MODE_PIPELINED),
	  { BSDH(0x07, 0, 20), 0x20, 0, 0, 0 } },
	{ MSG(MODE_CHANGE, .mode = BIT(3) | SDP_MODE_COMBINED),
	  { BSDH(0x07, 0, 20), 0x90, 0, 0, 0 } },
	{ MSG(SRC_AVAIL_CANCEL),	{ BSDH(0x08, 0, 16) } },
	{ MSG(SINK_AVAIL_CANCEL),	{ BSDH(0x09, 0, 16) } },
	{ MSG(SINK_CANCEL_ACK),		{ BSDH(0x0a, 0, 16) } },
	{ MSG(CH_RCV_BUF, .size = 32784),
	  { BSDH(0x0b, 0, 20), 0x00, 0x00, 0x80, 0x10 } },
	{ MSG(CH_RCV_BUF_ACK, .size = 16384),
	  { BSDH(0x0c, 0, 20), 0x00, 0x00, 0x40, 0x00 } },
	{ MSG(ATTACH,
	      .attach = { .name = NAME, .number = 0x81020304, .strict = true }),
	  { BSDH(0x12, 0, 32), 0x81, 2, 3, 4, 0x01, 0, 0, 0, NAME_BYTES(24) } },
	{ MSG(ATTACH, .attach = { .name = NAME, .number = 1, .ready = true }),
	  { BSDH(0x12, 0, 32), 0, 0, 0, 1, 0x02, 0, 0, 0, NAME_BYTES(24) } },
	{ MSG(ATTACH_REPLY,
	      .attach = { .name.seq = 0xe1626364, .strict = true,
			  .ready = true }),
	  { BSDH(0x13, 0, 28), 0, 0, 0, 0, 0x03, 0, 0, 0,
	    0xe1, 0x62, 0x63, 0x64 } },
	{ MSG(ATTACH_REPLY,
	      .attach = { .number = 258, .refusal = SDP_REFUSAL_SUPERSEDED }),
	  { BSDH(0x13, 0, 28), 0, 0, 1, 2, 0x00, 8, 0, 0, 0, 0, 0, 0 } },
	{ MSG(SWITCH, .seq = 0xe1626364, .mark = 0x9e),
	  { BSDH(0x14, 0, 24), 0xe1, 0x62, 0x63, 0x64, 0x9e, 0, 0, 0 } },
	{ MSG(READY, .answer = 1, .offset = 0xf172737475767778),
	  { BSDH(0x15, 0, 28), 0, 0, 0, 1,
	    0xf1, 0x72, 0x73, 0x74, 0x75, 0x76, 0x77, 0x78 } },
	{ MSG(DETACH, .refusal = SDP_REFUSAL_IDLE, .flags = SDP_FLAG_ACK_REQ),
	  { BSDH(0x16, 0x08, 20), 0, 0, 0, 12 } },
	{ MSG(SINK_AVAIL, .advert = ADVERT, .non_discards = 0xd1525354),
	  { BSDH(0xfd, 0, 36), ADVERT_BYTES, 0xd1, 0x52, 0x53, 0x54 } },
	{ MSG(SINK_AVAIL, .advert = ADVERT, .payload = 2),
	  { BSDH(0xfd, 0, 38), ADVERT_BYTES, 0, 0, 0, 0, 'h', 'i' } },
	{ MSG(SRC_AVAIL, .advert = ADVERT),
	  { BSDH(0xfe, 0, 32), ADVERT_BYTES } },
	{ MSG(SRC_AVAIL, .advert = ADVERT, .payload = 1),
	  { BSDH(0xfe, 0, 33), ADVERT_BYTES, 'h' } },
	{ MSG(DATA),			{ BSDH(0xff, 0, 16) } },
	{ MSG(DATA, .flags = SDP_FLAG_OOB_PEND),
	  { BSDH(0xff, 0x02, 16) } },
	{ MSG(DATA, .payload = 3),
	  { BSDH(0xff, 0, 19), 'a', 'b', 'c' } },
	{ MSG(DATA, .payload = 1, .flags = SDP_FLAG_OOB_PRES),
	  { BSDH(0xff, 0x01, 17), '!' } },
};

static const struct vector *const vectors_end = vectors + ARRAY_SIZE(vectors);

static const u8 dial_bytes[SDP_DIAL_LEN] = {
	0x10, 0x30, 0x01, 0x08,		/* MID, version, flags, MaxAdverts */
	0x01, 0x02, 0xb8, 0x00,		/* Bufs, ToS */
	0x00, 0x01, 0x80, 0x10,		/* the buffers' size */
	0x81, 0x02, 0x83, 0x04,		/* the module's version */
	NAME_BYTES(16),
	'o', 'u', 'r', ' ', 'o', 'w', 'n', ' ',
	't', 'o', 'k', 'e', 'n', '.', '.', '!',
	'T', 'H', 'E', ' ', 'P', 'E', 'E', 'R',
	'S', ' ', 'T', 'O', 'K', 'E', 'N', '?',
};

static const struct sdp_dial dial_fields = {
	.hello = {
		.bufs = 0x0102, .can_invalidate = true, .max_adverts = 8,
		.buf_size = 0x18010, .release = { 0x81, 2, 0x8304 },
	},
	.name = NAME,
	.tos = 0xb8,
};

/* Each figure is the least that is allowed. */
static const u8 ack_bytes[SDP_DIAL_ACK_LEN] = {
	0x11, 0x30, 0x00, 0x01, 0x00, 0x03, 0x00, 0x00, 0x00, 0x00, 0x00, 0x40,
	0x00, 0x00, 0x00, 0x00,
};

static const struct sdp_hello ack_fields = {
	.bufs = 3, .max_adverts = 1, .buf_size = 64,
};

static const u8 resume_bytes[SDP_RECORD_LEN] = {
	0x9e, 0x01, 0x00, 0x00, 0xc1, 0x42, 0x43, 0x44,
	0x81, 0x02, 0x03, 0x04, 0x05, 0x06, 0x07, 0x08,
};

/* Return: a copy of just @len bytes, so that KASAN sees any read beyond. */
static u8 *exactly(struct kunit *test, const u8 *bytes, u32 len)
{
	u8 *copy = kunit_kmalloc(test, len + 1, GFP_KERNEL);

	KUNIT_ASSERT_NOT_NULL(test, copy);
	return memcpy(copy + 1, bytes, len);
}

/* Expect @len @bytes, and then the poison that was there. */
static void expect_written(struct kunit *test, const u8 *wire, const u8 *bytes,
			   u32 len)
{
	u32 i;

	for (i = 0; i < WIRE_MAX; i++)
		KUNIT_EXPECT_EQ_MSG(test, wire[i], i < len ? bytes[i] : POISON,
				    "byte %u after %#x", i, bytes[0]);
}

static void expect_fault(struct kunit *test, const u8 *wire, u32 len,
			 enum sdp_fault fault)
{
	const u8 *copy = exactly(test, wire, len);
	struct sdp_msg msg;

	KUNIT_EXPECT_EQ_MSG(test, sdp_msg_decode(&msg, copy, len), fault,
			    "MID %#x, %u bytes", wire[0], len);
}

static void messages_encode(struct kunit *test)
{
	const struct vector *v;
	u8 wire[WIRE_MAX];
	u32 len;

	for (v = vectors; v < vectors_end; v++) {
		memset(wire, POISON, sizeof(wire));
		len = sdp_msg_encode(&v->msg, wire);
		KUNIT_ASSERT_EQ(test, len + v->msg.payload, v->wire[LEN_AT]);
		KUNIT_EXPECT_LE(test, len, SDP_HEADER_MAX);
		expect_written(test, wire, v->wire, len);
	}
}

static bool same_attach(const struct sdp_attach *a, const struct sdp_attach *b)
{
	return a->number == b->number && a->refusal == b->refusal &&
	       a->strict == b->strict && a->ready == b->ready &&
	       !memcmp(&a->name, &b->name, sizeof(a->name));
}

static bool same_msg(const struct sdp_msg *a, const struct sdp_msg *b)
{
	return a->mid == b->mid && a->flags == b->flags && a->bufs == b->bufs &&
	       a->mseq == b->mseq && a->mseq_ack == b->mseq_ack &&
	       a->payload == b->payload && a->count == b->count &&
	       a->offset == b->offset && a->mark == b->mark &&
	       same_attach(&a->attach, &b->attach) &&
	       !memcmp(&a->advert, &b->advert, sizeof(a->advert));
}

static void messages_decode(struct kunit *test)
{
	const struct vector *v;
	struct sdp_msg msg;

	for (v = vectors; v < vectors_end; v++) {
		u32 len = v->wire[LEN_AT];
		const u8 *wire = exactly(test, v->wire, len);

		memset(&msg, POISON, sizeof(msg));
		KUNIT_EXPECT_EQ(test, sdp_msg_decode(&msg, wire, len),
				SDP_FAULT_NONE);
		KUNIT_EXPECT_TRUE_MSG(test, same_msg(&msg, &v->msg),
				      "vector %td", v - vectors);
	}
}

static void reserved_bits_are_ignored(struct kunit *test)
{
	static const u8 wire[] = { BSDH(0x07, 0xf8, 20), 0x2f, 1, 2, 3 };
	static const u8 attach[] = {
		BSDH(0x12, 0, 32), 0, 0, 0, 1, 0xfc, 7, 8, 9, NAME_BYTES(24),
	};
	static const struct sdp_attach fields = { .name = NAME, .number = 1 };
	struct sdp_msg msg;

	KUNIT_EXPECT_EQ(test, sdp_msg_decode(&msg, wire, 20), SDP_FAULT_NONE);
	KUNIT_EXPECT_EQ(test, msg.mode, SDP_MODE_PIPELINED);
	KUNIT_EXPECT_EQ(test, sdp_msg_decode(&msg, attach, 32), SDP_FAULT_NONE);
	KUNIT_EXPECT_TRUE(test, same_attach(&msg.attach, &fields));
}

static void len_must_match_the_send(struct kunit *test)
{
	struct vector v = { .wire = { BSDH(0xff, 0, 19) } };

	expect_fault(test, v.wire, 18, SDP_FAULT_LENGTH);
	expect_fault(test, v.wire, 20, SDP_FAULT_LENGTH);
	v.wire[4] = 0x80;
	expect_fault(test, v.wire, 19, SDP_FAULT_LENGTH);
}

static void headers_must_be_whole(struct kunit *test)
{
	const struct vector *v;
	u32 len;

	for (v = vectors; v < vectors_end; v++) {
		struct vector cut = *v;

		for (len = 0; len < v->wire[LEN_AT] - v->msg.payload; len++) {
			cut.wire[LEN_AT] = len;
			expect_fault(test, cut.wire, len, SDP_FAULT_LENGTH);
		}
	}
}

static void only_data_and_adverts_have_payload(struct kunit *test)
{
	const struct vector *v;

	for (v = vectors; v < vectors_end; v++) {
		struct vector longer = *v;
		u32 len = ++longer.wire[LEN_AT];

		expect_fault(test, longer.wire, len,
			     v->wire[0] < 0xfd ? SDP_FAULT_LENGTH :
						 SDP_FAULT_NONE);
	}
}

/* That includes Dial and DialAck, and SDP's DisConn and AbortConn. */
static void other_mids_are_unknown(struct kunit *test)
{
	u8 wire[] = { BSDH(0x00, 0, 16) };

	for (; wire[0] < 0xfd; wire[0]++)
		if (wire[0] < 0x04 || (wire[0] > 0x0c && wire[0] < 0x12) ||
		    wire[0] > 0x16)
			expect_fault(test, wire, 16, SDP_FAULT_MID);
}

static void urgent_byte_needs_data_with_payload(struct kunit *test)
{
	const struct vector *v;

	for (v = vectors; v < vectors_end; v++) {
		bool allowed = v->wire[0] == 0xff && v->msg.payload;
		struct vector flagged = *v;

		flagged.wire[1] = 0x02;
		expect_fault(test, flagged.wire, v->wire[LEN_AT],
			     SDP_FAULT_NONE);
		flagged.wire[1] = 0x01;
		expect_fault(test, flagged.wire, v->wire[LEN_AT],
			     allowed ? SDP_FAULT_NONE : SDP_FAULT_FLAGS);
	}
}

static void adverts_are_not_empty_and_do_not_wrap(struct kunit *test)
{
	u8 wire[] = {
		BSDH(0xfd, 0, 36), 0, 0, 0, 0, 1, 2, 3, 4,
		0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xf0, 0, 0, 0, 0,
	};

	for (; wire[0] <= 0xfe; wire[0]++) {
		wire[19] = 0;
		expect_fault(test, wire, 36, SDP_FAULT_ADVERT);
		wire[19] = 16;
		expect_fault(test, wire, 36, SDP_FAULT_NONE);
		wire[19] = 17;
		expect_fault(test, wire, 36, SDP_FAULT_ADVERT);
	}
	memset(wire + 16, 0, 16);
	wire[0] = 0xfe;
	expect_fault(test, wire, 36, SDP_FAULT_ADVERT);
}

static void expect_hello(struct kunit *test, const struct sdp_hello *got,
			 const struct sdp_hello *expected)
{
	KUNIT_EXPECT_EQ(test, got->buf_size, expected->buf_size);
	KUNIT_EXPECT_EQ(test, got->bufs, expected->bufs);
	KUNIT_EXPECT_EQ(test, got->max_adverts, expected->max_adverts);
	KUNIT_EXPECT_EQ(test, got->can_invalidate, expected->can_invalidate);
	KUNIT_EXPECT_EQ(test, got->release.major, expected->release.major);
	KUNIT_EXPECT_EQ(test, got->release.minor, expected->release.minor);
	KUNIT_EXPECT_EQ(test, got->release.patch, expected->release.patch);
}

static void expect_dial(struct kunit *test, const u8 *wire, u32 len,
			const struct sdp_dial *expected)
{
	const u8 *copy = exactly(test, wire, len);
	struct sdp_dial got;

	KUNIT_ASSERT_EQ(test, sdp_dial_decode(&got, copy, len), SDP_FAULT_NONE);
	expect_hello(test, &got.hello, &expected->hello);
	KUNIT_EXPECT_EQ(test, got.tos, expected->tos);
	KUNIT_EXPECT_EQ(test, got.back, expected->back);
	KUNIT_EXPECT_FALSE(test, memcmp(&got.name, &expected->name,
					sizeof(got.name)));
	KUNIT_EXPECT_FALSE(test, memcmp(&got.token, &expected->token,
					SDP_TOKEN_LEN));
	KUNIT_EXPECT_FALSE(test, memcmp(&got.peer_token, &expected->peer_token,
					SDP_TOKEN_LEN));
}

static void dial_and_dial_back(struct kunit *test)
{
	u8 wire[WIRE_MAX], bytes[SDP_DIAL_LEN];
	struct sdp_dial dial = dial_fields;
	int back;

	memcpy(dial.token.bytes, "our own token..!", SDP_TOKEN_LEN);
	memcpy(dial.peer_token.bytes, "THE PEERS TOKEN?", SDP_TOKEN_LEN);
	memcpy(bytes, dial_bytes, sizeof(bytes));
	for (back = 0; back < 2; back++) {
		dial.back = back;
		bytes[2] = back ? 0x03 : 0x01;
		memset(wire, POISON, sizeof(wire));
		sdp_dial_encode(&dial, wire);
		expect_written(test, wire, bytes, sizeof(bytes));
		expect_dial(test, bytes, sizeof(bytes), &dial);
		/* As padded by the connection manager. */
		expect_dial(test, wire, sizeof(wire), &dial);
	}

	/* Another minor version may give the reserved bits a meaning. */
	bytes[1] = 0x3f;
	bytes[2] = 0xff;
	bytes[7] = 0xff;
	expect_dial(test, bytes, sizeof(bytes), &dial);
}

static void dial_ack(struct kunit *test)
{
	const u8 *copy = exactly(test, ack_bytes, sizeof(ack_bytes));
	struct sdp_hello got;
	u8 wire[WIRE_MAX];

	memset(wire, POISON, sizeof(wire));
	sdp_dial_ack_encode(&ack_fields, wire);
	expect_written(test, wire, ack_bytes, sizeof(ack_bytes));
	KUNIT_EXPECT_EQ(test, sdp_dial_ack_decode(&got, copy, SDP_DIAL_ACK_LEN),
			SDP_FAULT_NONE);
	expect_hello(test, &got, &ack_fields);
	KUNIT_EXPECT_EQ(test, sdp_dial_ack_decode(&got, wire, sizeof(wire)),
			SDP_FAULT_NONE);
	expect_hello(test, &got, &ack_fields);
}

static void expect_no_dial(struct kunit *test, bool ack, const u8 *wire,
			   u32 len, const char *flaw)
{
	const u8 *copy = exactly(test, wire, len);
	enum sdp_fault fault;
	struct sdp_dial got;

	fault = ack ? sdp_dial_ack_decode(&got.hello, copy, len) :
		      sdp_dial_decode(&got, copy, len);
	KUNIT_EXPECT_EQ_MSG(test, fault, SDP_FAULT_DIAL, "%s: %s",
			    ack ? "DialAck" : "Dial", flaw);
}

static void expect_flaws(struct kunit *test, bool ack, const u8 *good, u32 len)
{
	const struct {
		const char *name;
		u8 at, width, value;
	} flaws[] = {
		{ "the other MID",	0, 1, good[0] ^ 1 },
		{ "a Hello's MID",	0, 1, ack },
		{ "version 2",		1, 1, 0x2f },
		{ "version 4",		1, 1, 0x40 },
		{ "no adverts",		3, 1, 0 },
		{ "two buffers",	4, 2, 2 },
		{ "tiny buffers",	8, 4, 63 },
	};
	u8 wire[SDP_DIAL_LEN];
	u32 i;

	for (i = 0; i < ARRAY_SIZE(flaws); i++) {
		memcpy(wire, good, len);
		memset(wire + flaws[i].at, 0, flaws[i].width);
		wire[flaws[i].at + flaws[i].width - 1] = flaws[i].value;
		expect_no_dial(test, ack, wire, len, flaws[i].name);
	}
	for (i = 0; i < len; i++)
		expect_no_dial(test, ack, good, i, "cut short");
}

static void malformed_dials(struct kunit *test)
{
	expect_flaws(test, false, dial_bytes, sizeof(dial_bytes));
	expect_flaws(test, true, ack_bytes, sizeof(ack_bytes));
}

static void name_from_the_other_end(struct kunit *test)
{
	struct sdp_name name = sdp_name_reverse(&dial_fields.name);

	KUNIT_EXPECT_EQ(test, name.port, 443);
	KUNIT_EXPECT_EQ(test, name.peer_port, 50000);
	KUNIT_EXPECT_EQ(test, name.seq, 0xe1626364);
}

static void resume_record(struct kunit *test)
{
	const u8 *copy = exactly(test, resume_bytes, SDP_RECORD_LEN);
	struct sdp_resume got, fields = {
		.mark = 0x9e, .lost = 0xc1424344, .offset = 0x8102030405060708,
	};
	u8 wire[WIRE_MAX];

	memset(wire, POISON, sizeof(wire));
	sdp_resume_encode(&fields, wire);
	expect_written(test, wire, resume_bytes, SDP_RECORD_LEN);
	KUNIT_EXPECT_EQ(test, sdp_resume_decode(&got, copy), SDP_FAULT_NONE);
	KUNIT_EXPECT_EQ(test, got.mark, fields.mark);
	KUNIT_EXPECT_EQ(test, got.lost, fields.lost);
	KUNIT_EXPECT_EQ(test, got.offset, fields.offset);
}

/* Each bit of the type and of the zeros. */
static void malformed_records(struct kunit *test)
{
	u8 wire[SDP_RECORD_LEN];
	struct sdp_resume got;
	u32 bit;

	for (bit = 8; bit < 32; bit++) {
		memcpy(wire, resume_bytes, sizeof(wire));
		wire[bit / 8] ^= BIT(bit % 8);
		KUNIT_EXPECT_EQ_MSG(test, sdp_resume_decode(&got, wire),
				    SDP_FAULT_RECORD, "bit %u", bit);
	}
}

static void expect_refusal(struct kunit *test, const char *bytes, u32 len,
			   enum sdp_refusal why)
{
	const u8 *copy = exactly(test, (const u8 *)bytes, len);

	KUNIT_EXPECT_EQ_MSG(test, sdp_refusal_decode(copy, len), why,
			    "%u bytes", len);
}

static void refusals(struct kunit *test)
{
	static const char *const bytes[] = {
		[SDP_REFUSAL_LATER]		= "SDP\x01",
		[SDP_REFUSAL_RESOURCES]		= "SDP\x02",
		[SDP_REFUSAL_PROTOCOL]		= "SDP\x03",
		[SDP_REFUSAL_PLAIN]		= "SDP\x04",
		[SDP_REFUSAL_DENIED]		= "SDP\x05",
		[SDP_REFUSAL_UNKNOWN]		= "SDP\x06",
		[SDP_REFUSAL_CLOSED]		= "SDP\x07",
		[SDP_REFUSAL_SUPERSEDED]	= "SDP\x08",
		[SDP_REFUSAL_ROUTE]		= "SDP\x09",
		[SDP_REFUSAL_IPSEC]		= "SDP\x0a",
		[SDP_REFUSAL_OPTION]		= "SDP\x0b",
		[SDP_REFUSAL_IDLE]		= "SDP\x0c",
		[SDP_REFUSAL_BLOCKED]		= "SDP\x0d",
	};
	u8 wire[WIRE_MAX];
	u32 why;

	for (why = SDP_REFUSAL_LATER; why < ARRAY_SIZE(bytes); why++) {
		memset(wire, POISON, sizeof(wire));
		sdp_refusal_encode(why, wire);
		expect_written(test, wire, (const u8 *)bytes[why], 4);
		expect_refusal(test, bytes[why], 4, why);
	}
	expect_refusal(test, "SDP\1\0\0\0\0", 8, SDP_REFUSAL_LATER);
	expect_refusal(test, "\0\4\0\4SDP\1", 8, SDP_REFUSAL_LATER);
}

static void other_rejects_give_no_reason(struct kunit *test)
{
	expect_refusal(test, "", 0, SDP_REFUSAL_NONE);
	expect_refusal(test, "SDP", 3, SDP_REFUSAL_NONE);
	expect_refusal(test, "SDQ\1", 4, SDP_REFUSAL_NONE);
	expect_refusal(test, "....SDP", 7, SDP_REFUSAL_NONE);
	expect_refusal(test, "..SDP\1..", 8, SDP_REFUSAL_NONE);
	expect_refusal(test, "........SDP\1", 12, SDP_REFUSAL_NONE);
}

static struct kunit_case sdp_wire_cases[] = {
	KUNIT_CASE(messages_encode),
	KUNIT_CASE(messages_decode),
	KUNIT_CASE(reserved_bits_are_ignored),
	KUNIT_CASE(len_must_match_the_send),
	KUNIT_CASE(headers_must_be_whole),
	KUNIT_CASE(only_data_and_adverts_have_payload),
	KUNIT_CASE(other_mids_are_unknown),
	KUNIT_CASE(urgent_byte_needs_data_with_payload),
	KUNIT_CASE(adverts_are_not_empty_and_do_not_wrap),
	KUNIT_CASE(dial_and_dial_back),
	KUNIT_CASE(dial_ack),
	KUNIT_CASE(malformed_dials),
	KUNIT_CASE(name_from_the_other_end),
	KUNIT_CASE(resume_record),
	KUNIT_CASE(malformed_records),
	KUNIT_CASE(refusals),
	KUNIT_CASE(other_rejects_give_no_reason),
	{}
};

static struct kunit_suite sdp_wire_suite = {
	.name = "sdp_wire",
	.test_cases = sdp_wire_cases,
};

kunit_test_suite(sdp_wire_suite);
