// SPDX-License-Identifier: GPL-2.0
/*
 * Encoding takes anything. Decoding accounts for every bit, so that memory
 * which the module did not mean to send fails the case.
 */
#include "check.h"
#include "codec.h"

#define VERSION		0x30
#define RESUME		1
#define HEADER_MAX	36
#define MPA_BYTES	4

void put_number(uint8_t *at, size_t bytes, uint64_t value)
{
	for (; bytes--; value >>= 8)
		at[bytes] = value;
}

static uint64_t get_number(const uint8_t *at, size_t bytes)
{
	uint64_t value = 0;

	while (bytes--)
		value = value << 8 | *at++;
	return value;
}

/* RoCE delivers a whole field of private data, whatever was put into it. */
static void check_bytes(const uint8_t *wire, size_t len, const uint8_t *wanted,
			size_t wanted_len)
{
	check(len >= wanted_len);
	for (size_t i = 0; i < len; i++)
		require(wire[i] == (i < wanted_len ? wanted[i] : 0),
			"byte %zu after %#x is %#x", i, wire[0], wire[i]);
}

static void put_name(uint8_t *at, const struct name *name)
{
	put_number(at, 4, name->seq);
	put_number(at + 4, 2, name->port);
	put_number(at + 6, 2, name->peer_port);
}

static struct name get_name(const uint8_t *at)
{
	return (struct name){ get_number(at, 4), get_number(at + 4, 2),
			      get_number(at + 6, 2) };
}

static size_t header_bytes(uint8_t mid)
{
	switch (mid) {
	case RDMA_WR_COMPL:
	case RDMA_RD_COMPL:
	case MODE_CHANGE:
	case CH_RCV_BUF:
	case CH_RCV_BUF_ACK:
	case DETACH:
		return 20;
	case SUSP_COMM:
	case SWITCH:
		return 24;
	case ATTACH_REPLY:
	case READY:
		return 28;
	case ATTACH:
	case SRC_AVAIL:
		return 32;
	case SINK_AVAIL:
		return 36;
	default:
		return BSDH_BYTES;
	}
}

/* Returns the message's length. The caller adds the payload afterwards. */
size_t encode(const struct message *message, uint8_t *wire)
{
	size_t len = header_bytes(message->mid) + message->payload;

	memset(wire, 0, HEADER_MAX);
	wire[AT_MID] = message->mid;
	wire[AT_FLAGS] = message->flags;
	put_number(wire + AT_BUFS, 2, message->bufs);
	put_number(wire + AT_LEN, 4, len);
	put_number(wire + AT_MSEQ, 4, message->mseq);
	put_number(wire + AT_MSEQ_ACK, 4, message->mseq_ack);
	put_number(wire + AT_WORD, 4, message->word);
	if (message->mid == ATTACH || message->mid == ATTACH_REPLY) {
		wire[AT_TERMS] = message->terms;
		wire[AT_REASON] = message->reason;
		put_name(wire + AT_NAME, &message->name);
	} else if (message->mid == SWITCH) {
		wire[AT_MARK] = message->mark;
	} else if (message->mid == READY) {
		put_number(wire + AT_OFFSET, 8, message->offset);
	} else {
		put_number(wire + AT_KEY, 4, message->key);
		put_number(wire + AT_ADDRESS, 8, message->address);
		put_number(wire + AT_NON_DISCARDS, 4, message->non_discards);
	}
	return len;
}

static void check_message(const struct message *message)
{
	uint8_t mid = message->mid, flags = OOB_PEND | ACK_REQ;

	require((mid >= SEND_SM && mid <= CH_RCV_BUF_ACK) ||
		(mid >= ATTACH && mid <= DETACH) || mid >= SINK_AVAIL,
		"the MID is %#x", mid);
	if (mid == DATA && message->payload)
		flags |= OOB_PRES;
	if (mid == RDMA_RD_COMPL)
		flags |= REQ_PIPE;
	if (mid == SRC_AVAIL)
		flags |= CAN_WAIT;
	check_equal(message->flags & ~flags, 0);
	check_equal(message->terms & ~(IS_STRICT | IS_READY), 0);
	check(!message->payload || mid >= SINK_AVAIL);
	check(mid != MODE_CHANGE || message->word == TO_PIPELINED);
	check(mid != RDMA_WR_COMPL || (message->flags & ACK_REQ));
	check(mid != READY || message->word <= 1);
	check(mid != DETACH || message->word <= BLOCKED);
	check(message->reason <= BLOCKED);
	check(!message->reason || (!message->terms && !message->name.seq));
	require(message->address <= UINT32_MAX,
		"an advertisement gives away the address %#lx",
		message->address);
}

static void decode_rest(struct message *message, const uint8_t *wire)
{
	switch (message->mid) {
	case ATTACH:
		message->terms = wire[AT_TERMS];
		message->name = get_name(wire + AT_NAME);
		break;
	case ATTACH_REPLY:
		message->terms = wire[AT_TERMS];
		message->reason = wire[AT_REASON];
		message->name.seq = get_number(wire + AT_NAME, 4);
		break;
	case SWITCH:
		message->mark = wire[AT_MARK];
		break;
	case READY:
		message->offset = get_number(wire + AT_OFFSET, 8);
		break;
	case SRC_AVAIL:
	case SINK_AVAIL:
		message->key = get_number(wire + AT_KEY, 4);
		message->address = get_number(wire + AT_ADDRESS, 8);
		break;
	default:
		break;
	}
}

struct message decode(const uint8_t *wire, size_t len)
{
	struct message message = { .mid = wire[AT_MID] };
	size_t header = header_bytes(message.mid);
	uint8_t again[HEADER_MAX];

	check(len >= header);
	message.flags = wire[AT_FLAGS];
	message.bufs = get_number(wire + AT_BUFS, 2);
	message.mseq = get_number(wire + AT_MSEQ, 4);
	message.mseq_ack = get_number(wire + AT_MSEQ_ACK, 4);
	message.payload = len - header;
	if (header > AT_WORD)
		message.word = get_number(wire + AT_WORD, 4);
	if (message.mid == SINK_AVAIL)
		message.non_discards = get_number(wire + AT_NON_DISCARDS, 4);
	decode_rest(&message, wire);

	encode(&message, again);
	check_bytes(wire, header, again, header);
	check_message(&message);
	return message;
}

size_t encode_dial(uint8_t mid, const struct dial *dial, uint8_t *wire)
{
	memset(wire, 0, DIAL_ACK_BYTES);
	wire[AT_MID] = mid;
	wire[AT_DIAL_VERSION] = VERSION;
	wire[AT_DIAL_FLAGS] = dial->flags;
	wire[AT_DIAL_MAX_ADVERTS] = dial->max_adverts;
	put_number(wire + AT_DIAL_BUFS, 2, dial->bufs);
	put_number(wire + AT_DIAL_SIZE, 4, dial->size);
	put_number(wire + AT_DIAL_RELEASE, 4, dial->release);
	if (mid == DIAL_ACK)
		return DIAL_ACK_BYTES;

	wire[AT_DIAL_TOS] = dial->tos;
	put_name(wire + AT_DIAL_NAME, &dial->name);
	memcpy(wire + AT_DIAL_TOKEN, &dial->token, TOKEN_BYTES);
	memcpy(wire + AT_DIAL_PEER_TOKEN, &dial->peer_token, TOKEN_BYTES);
	return DIAL_BYTES;
}

struct dial decode_dial(uint8_t mid, const uint8_t *wire, size_t len)
{
	struct dial dial = {
		.bufs = get_number(wire + AT_DIAL_BUFS, 2),
		.size = get_number(wire + AT_DIAL_SIZE, 4),
		.release = get_number(wire + AT_DIAL_RELEASE, 4),
		.max_adverts = wire[AT_DIAL_MAX_ADVERTS],
		.flags = wire[AT_DIAL_FLAGS] & CAN_INVALIDATE,
	};
	uint8_t again[DIAL_BYTES];

	if (mid == DIAL) {
		dial.flags |= wire[AT_DIAL_FLAGS] & BACK;
		dial.tos = wire[AT_DIAL_TOS];
		dial.name = get_name(wire + AT_DIAL_NAME);
		memcpy(&dial.token, wire + AT_DIAL_TOKEN, TOKEN_BYTES);
		memcpy(&dial.peer_token, wire + AT_DIAL_PEER_TOKEN,
		       TOKEN_BYTES);
	}
	check_bytes(wire, len, again, encode_dial(mid, &dial, again));
	check(dial.bufs >= 3 && dial.size >= 64 && dial.max_adverts);
	return dial;
}

void encode_refusal(enum reason reason, uint8_t *wire)
{
	const uint8_t refusal[REFUSAL_BYTES] = { 'S', 'D', 'P', reason };

	memcpy(wire, refusal, sizeof(refusal));
}

enum reason decode_refusal(const uint8_t *wire, size_t len)
{
	uint8_t again[REFUSAL_BYTES];
	enum reason reason;

	/* siw leaves MPA's own bytes in front. */
	if (len == MPA_BYTES + REFUSAL_BYTES) {
		wire += MPA_BYTES;
		len -= MPA_BYTES;
	}
	reason = wire[REFUSAL_BYTES - 1];
	encode_refusal(reason, again);
	check_bytes(wire, len, again, sizeof(again));
	check(reason != NO_REASON);
	return reason;
}

void encode_record(uint8_t mark, uint32_t lost, uint64_t offset, uint8_t *wire)
{
	memset(wire, 0, RECORD_BYTES);
	wire[0] = mark;
	wire[AT_RECORD_TYPE] = RESUME;
	put_number(wire + AT_RECORD_LOST, 4, lost);
	put_number(wire + AT_RECORD_OFFSET, 8, offset);
}
