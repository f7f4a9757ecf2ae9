/* SPDX-License-Identifier: GPL-2.0 */
/*
 * SDP's wire format, from Documentation/protocol.rst. It shares nothing with
 * kernel/proto/, so that each checks the other.
 */
#ifndef WIREPEER_CODEC_H
#define WIREPEER_CODEC_H

#include <stddef.h>
#include <stdint.h>

#define SERVICE_PORT		1021

enum mid {
	/* These four and SUSP_COMM are in the specification alone. */
	HELLO = 0x00,
	HELLO_ACK,
	DISCONN,
	ABORT_CONN,
	SEND_SM,
	RDMA_WR_COMPL,
	RDMA_RD_COMPL,
	MODE_CHANGE,
	SRC_AVAIL_CANCEL,
	SINK_AVAIL_CANCEL,
	SINK_CANCEL_ACK,
	CH_RCV_BUF,
	CH_RCV_BUF_ACK,
	SUSP_COMM,
	DIAL = 0x10,
	DIAL_ACK,
	ATTACH,
	ATTACH_REPLY,
	SWITCH,
	READY,
	DETACH,
	SINK_AVAIL = 0xfd,
	SRC_AVAIL,
	DATA,
};

enum reason {
	NO_REASON,
	LATER,
	RESOURCES,
	PROTOCOL,
	PLAIN,
	DENIED,
	UNKNOWN,
	CLOSED,
	SUPERSEDED,
	ROUTE,
	IPSEC,
	OPTION,
	IDLE,
	BLOCKED,
};

/* A message's flags. */
#define OOB_PRES		0x01
#define OOB_PEND		0x02
#define REQ_PIPE		0x04
#define ACK_REQ			0x08
#define CAN_WAIT		0x10

/* Those of a Dial. */
#define CAN_INVALIDATE		0x01
#define BACK			0x02

/* The terms of an Attach or an AttachReply. */
#define IS_STRICT		0x01
#define IS_READY		0x02

/* The word of a ModeChange. */
#define TO_BUFFERED		0x00000000
#define TO_COMBINED		0x10000000
#define TO_PIPELINED		0x20000000

#define STRICT_MARK		1

#define BSDH_BYTES		16
#define DIAL_BYTES		56
#define DIAL_ACK_BYTES		16
#define REFUSAL_BYTES		4
#define RECORD_BYTES		16
#define TOKEN_BYTES		16

enum offset {
	AT_MID = 0,
	AT_FLAGS = 1,
	AT_BUFS = 2,
	AT_LEN = 4,
	AT_MSEQ = 8,
	AT_MSEQ_ACK = 12,

	AT_WORD = 16,
	AT_KEY = 20,
	AT_ADDRESS = 24,
	AT_NON_DISCARDS = 32,

	AT_OFFSET = 20,
	AT_MARK = 20,
	AT_TERMS = 20,
	AT_REASON = 21,
	AT_NAME = 24,

	AT_DIAL_VERSION = 1,
	AT_DIAL_FLAGS = 2,
	AT_DIAL_MAX_ADVERTS = 3,
	AT_DIAL_BUFS = 4,
	AT_DIAL_TOS = 6,
	AT_DIAL_SIZE = 8,
	AT_DIAL_RELEASE = 12,
	AT_DIAL_NAME = 16,
	AT_DIAL_PORT = 20,
	AT_DIAL_PEER_PORT = 22,
	AT_DIAL_TOKEN = 24,
	AT_DIAL_PEER_TOKEN = 40,

	AT_RECORD_TYPE = 1,
	AT_RECORD_LOST = 4,
	AT_RECORD_OFFSET = 8,
};

/* A TCP connection, as the sender of the name sees it. */
struct name {
	uint32_t seq;
	uint16_t port, peer_port;
};

struct token {
	uint8_t bytes[TOKEN_BYTES];
};

struct message {
	uint8_t mid;
	uint8_t flags;
	uint16_t bufs;
	uint32_t mseq;
	uint32_t mseq_ack;
	uint32_t word;		/* whatever follows the BSDH first */
	uint64_t offset;	/* of a Ready */
	uint64_t address;
	uint32_t key;
	uint32_t non_discards;
	uint32_t payload;	/* bytes behind the headers */
	struct name name;	/* an AttachReply has only its @seq */
	uint8_t mark;
	uint8_t terms;
	uint8_t reason;
};

/* A DialAck ends before @tos. */
struct dial {
	uint16_t bufs;
	uint32_t size;
	uint8_t max_adverts;
	uint8_t flags;
	uint32_t release;
	uint8_t tos;
	struct name name;
	struct token token, peer_token;
};

void put_number(uint8_t *at, size_t bytes, uint64_t value);
size_t encode(const struct message *message, uint8_t *wire);
struct message decode(const uint8_t *wire, size_t len);
size_t encode_dial(uint8_t mid, const struct dial *dial, uint8_t *wire);
struct dial decode_dial(uint8_t mid, const uint8_t *wire, size_t len);
void encode_refusal(enum reason reason, uint8_t *wire);
enum reason decode_refusal(const uint8_t *wire, size_t len);
void encode_record(uint8_t mark, uint32_t lost, uint64_t offset, uint8_t *wire);

#endif /* WIREPEER_CODEC_H */
