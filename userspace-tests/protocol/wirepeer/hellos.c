// SPDX-License-Identifier: GPL-2.0
/* Bad handshakes, each a good one with one field changed or cut short. */
#include <poll.h>

#include "rig.h"

#define BAD_HELLO_REFUSAL	"SDP\3"

/* With no @bytes, the message ends at @at. */
struct damage {
	size_t at;
	size_t bytes;
	uint32_t value;
};

static size_t apply(const struct damage *damage, uint8_t *wire, size_t len)
{
	put_number(wire + damage->at, damage->bytes, damage->value);
	return damage->bytes ? len : damage->at;
}

static void bad_hello(struct rig *rig, const void *arg)
{
	struct link *link = &rig->peer.link;
	uint8_t wire[HELLO_BYTES];
	size_t len = apply(arg, wire, rig_prepare_hello(rig, wire));
	size_t skip;

	rig_watch(rig, "protocol_errors");
	check(!link_connect(link, wire, len));
	/* siw leaves MPA's own four bytes in front of a refusal. */
	skip = link_is_iwarp(link) ?
	       link->private_len - strlen(BAD_HELLO_REFUSAL) : 0;
	check(skip <= 4);
	check_private_data(link->private_data + skip, link->private_len - skip,
			   BAD_HELLO_REFUSAL, strlen(BAD_HELLO_REFUSAL));
	rig_expect_count(rig);
	check(!is_ready(rig->listener, POLLIN, 0));
}

static void listener_lives_on(struct rig *rig, const void *arg)
{
	/* More than the backlog holds. */
	for (int i = 0; i < 3; i++) {
		bad_hello(rig, arg);
		link_destroy(&rig->peer.link);
		peer_init(&rig->peer);
	}
	rig_connect(rig);
	rig_close(rig);
}

static void bad_hello_ack(struct rig *rig, const void *arg)
{
	uint8_t wire[HELLO_BYTES];
	size_t len = apply(arg, wire, rig_prepare_hello_ack(rig, wire));

	rig_watch(rig, "protocol_errors");
	link_accept(&rig->peer.link, wire, len);
	check_equal(end_await_connect(&rig->end), EPROTO);
	link_await_end(&rig->peer.link);
	rig_expect_count(rig);
}

static void bad_first_message(struct rig *rig, const void *arg)
{
	uint8_t wire[HELLO_BYTES];
	size_t len = rig_prepare_hello(rig, wire);

	rig_watch(rig, "protocol_errors");
	check(link_connect(&rig->peer.link, wire, len));
	peer_post(&rig->peer, MESSAGE(HELLO), 0);
	link_zero_write_until(&rig->peer.link, rig->peer.link.events->fd);
	link_await_end(&rig->peer.link);
	rig_expect_count(rig);
	check(!is_ready(rig->listener, POLLIN, 0));
}

#define DAMAGE(...)	(&(const struct damage){ __VA_ARGS__ })

const struct test_case hello_cases[] = {
	{ "empty", bad_hello, DAMAGE(0) },
	{ "cut_short", bad_hello, DAMAGE(AT_HELLO_SIZE) },
	{ "wrong_mid", bad_hello, DAMAGE(AT_MID, 1, HELLO_ACK) },
	{ "short_len", bad_hello, DAMAGE(AT_LEN, 4, HELLO_BYTES - 1) },
	{ "mseq", bad_hello, DAMAGE(AT_MSEQ, 4, 1) },
	{ "mseq_ack", bad_hello, DAMAGE(AT_MSEQ_ACK, 4, 1) },
	{ "version", bad_hello, DAMAGE(AT_VERSION, 1, 0x11) },
	{ "two_buffers", bad_hello, DAMAGE(AT_BUFS, 2, 2) },
	{ "no_adverts", bad_hello, DAMAGE(AT_MAX_ADVERTS, 1, 0) },
	{ "tiny_buffers", bad_hello, DAMAGE(AT_HELLO_SIZE, 4, 63) },
	{ "listener_lives_on", listener_lives_on, DAMAGE(AT_BUFS, 2, 0) },
	{ "bad_first_message", bad_first_message },
	{ "ack_empty", bad_hello_ack, DAMAGE(0) },
	{ "ack_cut_short", bad_hello_ack, DAMAGE(AT_ACK_SIZE) },
	{ "ack_wrong_mid", bad_hello_ack, DAMAGE(AT_MID, 1, HELLO) },
	{ "ack_version", bad_hello_ack, DAMAGE(AT_VERSION, 1, 0x32) },
	{ "ack_two_buffers", bad_hello_ack, DAMAGE(AT_BUFS, 2, 2) },
	{ "ack_no_adverts", bad_hello_ack, DAMAGE(AT_MAX_ADVERTS, 1, 0) },
	{ "ack_tiny_buffers", bad_hello_ack, DAMAGE(AT_ACK_SIZE, 4, 15) },
	{}
};
