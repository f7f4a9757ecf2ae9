// SPDX-License-Identifier: GPL-2.0
/* Dial and its answers, each way: the form, the name and the tokens. */
#include <arpa/inet.h>
#include <time.h>
#include <unistd.h>

#include "rig.h"

/* That one pair of addresses may have unanswered. */
#define DIAL_BACKS_MAX	8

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

/* The peer has the module's token, so only what the case spoils is wrong. */
static void connect_with_token(struct rig *rig)
{
	rig_connect(rig, BOTH);
	rig_learn_token(rig);
	counters_read(&rig->counters);
}

static void expect_no_link(struct rig *rig, int dial_backs)
{
	rig_finish_by_tcp(rig);
	rig_expect_count(rig, "links_made", 0);
	rig_expect_count(rig, "dial_backs", dial_backs);
}

static void use_link(struct rig *rig)
{
	rig_finish_lenient(rig);
	rig_expect_count(rig, "links_made", 1);
}

static void first_contact(struct rig *rig, const void *arg)
{
	rig_connect(rig, BOTH);
	rig_get_link(rig);
	use_link(rig);
	rig_expect_count(rig, "dial_backs", 1);
}

/* @arg changes what the module has to bear. */
static void accepted(struct rig *rig, const void *arg)
{
	uint8_t wire[DIAL_BYTES];

	connect_with_token(rig);
	apply(arg, wire, rig_prepare_dial(rig, wire));
	check_equal(rig_send_dial(rig, wire, sizeof(wire)), NO_REASON);
	peer_sync(&rig->peer);
	use_link(rig);
	rig_expect_count(rig, "dial_backs", 0);
}

static void send_malformed(struct rig *rig, const struct damage *damage)
{
	uint8_t wire[DIAL_BYTES];
	size_t len = apply(damage, wire, rig_prepare_dial(rig, wire));

	check_equal(rig_send_dial(rig, wire, len), PROTOCOL);
	rig->faults++;
}

static void malformed(struct rig *rig, const void *arg)
{
	connect_with_token(rig);
	send_malformed(rig, arg);
	expect_no_link(rig, 0);
}

static void service_lives_on(struct rig *rig, const void *arg)
{
	connect_with_token(rig);
	for (int i = 0; i < 3; i++)
		send_malformed(rig, arg);
	rig_dial_link(rig);
	use_link(rig);
}

/* Changes one bit of the byte at @at. */
static enum reason dial_amiss(struct rig *rig, size_t at)
{
	uint8_t wire[DIAL_BYTES];

	rig_prepare_dial(rig, wire);
	wire[at] ^= 1;
	return rig_send_dial(rig, wire, sizeof(wire));
}

static void wrong_ports(struct rig *rig, const void *arg)
{
	connect_with_token(rig);
	check_equal(dial_amiss(rig, AT_DIAL_PORT + 1), UNKNOWN);
	check_equal(dial_amiss(rig, AT_DIAL_PEER_PORT + 1), UNKNOWN);
	expect_no_link(rig, 0);
}

/* The answers are those to the right one, and such Dials are no misses. */
static void wrong_seq(struct rig *rig, const void *arg)
{
	rig_connect(rig, BOTH);
	rig->anchor.name.seq += 1000;
	for (int i = 0; i < MISSES_MAX; i++)
		rig_learn_token(rig);
	rig_dial_link(rig);
	rig->anchor.name.seq -= 1000;
	use_link(rig);
}

static void wrong_address(struct rig *rig, const void *arg)
{
	struct rig *other = rig_create();

	connect_with_token(rig);
	other->anchor.name = rig->anchor.name;
	other->their_token = rig->their_token;
	check_equal(rig_dial(other), UNKNOWN);
	rig_destroy(other);
	expect_no_link(rig, 0);
}

static void plain_socket(struct rig *rig, const void *arg)
{
	rig_connect(rig, NOT_SDP);
	check_equal(rig_dial(rig), PLAIN);
	rig_tcp_both_ways(rig, 100);
	rig_expect_count(rig, "dial_backs", 0);
}

static void denied(struct rig *rig, const void *arg)
{
	char subnet[INET_ADDRSTRLEN];

	connect_with_token(rig);
	inet_ntop(AF_INET, &module_address, subnet, sizeof(subnet));
	set_sysctl("sdp/allowed_subnets", subnet);
	check_equal(rig_dial(rig), DENIED);
	end_await_fallback(&rig->end, SDP_FALLBACK_DENIED);
	expect_no_link(rig, 0);
	rig_expect_count(rig, "denied_requests", 1);
}

/* @arg is the byte of the token that is wrong. */
static void wrong_token(struct rig *rig, const void *arg)
{
	connect_with_token(rig);
	check_equal(dial_amiss(rig, AT_DIAL_PEER_TOKEN + *(const int *)arg),
		    LATER);
	rig_await_dial(rig, BACK);
	rig_refuse_dial(rig, LATER);
	expect_no_link(rig, 1);
}

static void token_of_another_host(struct rig *rig, const void *arg)
{
	struct rig *other = rig_create();

	connect_with_token(other);
	rig_connect(rig, BOTH);
	counters_read(&rig->counters);
	rig->their_token = other->their_token;
	check_equal(rig_dial(rig), LATER);
	rig_await_dial(rig, BACK);
	check(memcmp(&rig->their_token, &other->their_token, TOKEN_BYTES) != 0);
	rig_refuse_dial(rig, LATER);
	rig_destroy(other);
	expect_no_link(rig, 1);
}

/* Or two ends would dial each other back for ever. */
static void back_without_token(struct rig *rig, const void *arg)
{
	rig_connect(rig, BOTH);
	rig->peer.ours.flags = BACK;
	check_equal(rig_dial(rig), LATER);
	expect_no_link(rig, 0);
}

/* Returns how many there were. */
static long long refuse_dial_backs(struct rig *rig)
{
	long long sent = counter_rise(&rig->counters, "dial_backs");

	for (int i = 0; i < sent; i++) {
		rig_await_dial(rig, BACK);
		rig_refuse_dial(rig, LATER);
	}
	return sent;
}

static void dial_backs_are_spaced(struct rig *rig, const void *arg)
{
	struct timespec start, end;
	long long sent, ms;

	rig_connect(rig, BOTH);
	clock_gettime(CLOCK_MONOTONIC, &start);
	for (int i = 0; i < DIAL_BACKS_MAX; i++)
		check_equal(rig_dial(rig), LATER);
	clock_gettime(CLOCK_MONOTONIC, &end);
	ms = (end.tv_sec - start.tv_sec) * 1000 +
	     (end.tv_nsec - start.tv_nsec) / 1000000;

	/* The second one is for the coarseness of the module's clock. */
	sent = refuse_dial_backs(rig);
	check(sent && sent <= 2 + ms * 1000 / DIAL_BACK_GAP_US);
	expect_no_link(rig, sent);
}

static void dial_backs_are_few(struct rig *rig, const void *arg)
{
	rig_connect(rig, BOTH);
	for (int i = 0; i < DIAL_BACKS_MAX + 2; i++) {
		check_equal(rig_dial(rig), LATER);
		usleep(DIAL_BACK_GAP_US + JIFFIES_US);
	}
	refuse_dial_backs(rig);
	expect_no_link(rig, DIAL_BACKS_MAX);
}

/* Only a Dial that has the module's token can change what it takes for ours. */
static void token_is_remembered(struct rig *rig, const void *arg)
{
	struct token genuine = rig->token;

	connect_with_token(rig);
	rig_dial_link(rig);
	peer_drop_link(&rig->peer);
	rig->token.bytes[0]++;
	usleep(DIAL_BACK_GAP_US + JIFFIES_US);
	rig_learn_token(rig);

	rig_accept(rig, SDP);
	rig_await_dial(rig, 0);
	check(!memcmp(&rig->peer.theirs.peer_token, &genuine, TOKEN_BYTES));
	rig_refuse_dial(rig, UNKNOWN);
	check_equal(end_await_connect(&rig->end), ECONNREFUSED);
}

/* The peer answers as the module's own service does at first contact. */
static void module_is_dialled_back(struct rig *rig, const void *arg)
{
	rig_accept(rig, SDP);
	rig_await_dial(rig, 0);
	rig_swap_links(rig);
	rig->peer.ours.flags = BACK;
	rig_dial_link(rig);
	rig_swap_links(rig);
	rig_refuse_dial(rig, LATER);
	rig_swap_links(rig);

	rig_await_attach(rig, IS_STRICT | IS_READY);
	rig_finish_connect(rig);
	rig_expect_count(rig, "links_made", 1);
}

static void module_tries_later(struct rig *rig, const void *arg)
{
	rig_accept(rig, SDP);
	for (int i = 0; i < 3; i++) {
		rig_await_dial(rig, 0);
		rig_refuse_dial(rig, LATER);
	}
	rig_serve(rig);
	check_equal(end_await_connect(&rig->end), 0);
	rig_close(rig);
}

/* The module asks, under each policy, and @answer turns it down for good. */
static void turn_down(struct rig *rig, const void *arg,
		      void (*answer)(struct rig *rig, const void *arg),
		      int error, enum sdp_fallback why)
{
	rig_accept(rig, SDP);
	rig_await_dial(rig, 0);
	answer(rig, arg);
	check_equal(end_await_connect(&rig->end), error);
	anchor_expect_end(&rig->anchor, ECONNRESET);

	set_sysctl("sdp/attach_bytes", "0");
	rig_accept(rig, BOTH);
	rig_await_dial(rig, 0);
	answer(rig, arg);
	end_await_fallback(&rig->end, why);
	expect_no_link(rig, 0);
	rig_expect_count(rig, "connect_failures", 1);
}

static void refuse(struct rig *rig, const void *arg)
{
	rig_refuse_dial(rig, ((const struct refusal *)arg)->reason);
}

static void refused(struct rig *rig, const void *arg)
{
	turn_down(rig, arg, refuse, ECONNREFUSED,
		  ((const struct refusal *)arg)->why);
}

static void send_bad_ack(struct rig *rig, const void *arg)
{
	struct peer *peer = &rig->peer;
	uint8_t wire[DIAL_ACK_BYTES];
	size_t len = apply(arg, wire, encode_dial(DIAL_ACK, &peer->ours, wire));

	link_accept(&peer->link, wire, len);
	link_await_end(&peer->link);
	peer_drop_link(peer);
	rig->faults++;
}

static void bad_ack(struct rig *rig, const void *arg)
{
	turn_down(rig, arg, send_bad_ack, EPROTO, SDP_FALLBACK_HANDSHAKE);
}

#define DAMAGE(...)	(&(const struct damage){ __VA_ARGS__ })

const struct test_case dial_cases[] = {
	{ "first_contact", first_contact },
	{ "with_token", accepted, DAMAGE(AT_MID, 1, DIAL) },
	{ "minor_version", accepted, DAMAGE(AT_DIAL_VERSION, 1, 0x3f) },
	{ "any_release", accepted, DAMAGE(AT_DIAL_RELEASE, 4, UINT32_MAX) },
	{ "unknown_flags", accepted, DAMAGE(AT_DIAL_FLAGS, 1, 0xfc) },

	{ "empty", malformed, DAMAGE(0) },
	{ "cut_short", malformed, DAMAGE(AT_DIAL_SIZE) },
	{ "wrong_mid", malformed, DAMAGE(AT_MID, 1, DIAL_ACK) },
	{ "hello", malformed, DAMAGE(AT_MID, 1, HELLO) },
	{ "older_version", malformed, DAMAGE(AT_DIAL_VERSION, 1, 0x22) },
	{ "newer_version", malformed, DAMAGE(AT_DIAL_VERSION, 1, 0x40) },
	{ "two_buffers", malformed, DAMAGE(AT_DIAL_BUFS, 2, 2) },
	{ "no_adverts", malformed, DAMAGE(AT_DIAL_MAX_ADVERTS, 1, 0) },
	{ "tiny_buffers", malformed, DAMAGE(AT_DIAL_SIZE, 4, 63) },
	{ "service_lives_on", service_lives_on, DAMAGE(AT_DIAL_BUFS, 2, 0) },

	{ "wrong_ports", wrong_ports },
	{ "wrong_seq", wrong_seq },
	{ "wrong_address", wrong_address },
	{ "plain_socket", plain_socket },
	{ "denied", denied },

	{ "token_starts_wrong", wrong_token, &(int){ 0 } },
	{ "token_ends_wrong", wrong_token, &(int){ TOKEN_BYTES - 1 } },
	{ "token_of_another_host", token_of_another_host },
	{ "token_is_remembered", token_is_remembered },
	{ "back_without_token", back_without_token },
	{ "dial_backs_are_spaced", dial_backs_are_spaced },
	{ "dial_backs_are_few", dial_backs_are_few },

	{ "module_is_dialled_back", module_is_dialled_back },
	{ "module_tries_later", module_tries_later },
	{ "refused_by_a_stranger", refused, REFUSAL(NO_REASON, NO_LISTENER) },
	{ "refused_resources", refused, REFUSAL(RESOURCES, NO_RESOURCES) },
	{ "refused_protocol", refused, REFUSAL(PROTOCOL, HANDSHAKE) },
	{ "refused_plain", refused, REFUSAL(PLAIN, NO_LISTENER) },
	{ "refused_denied", refused, REFUSAL(DENIED, DENIED) },
	{ "refused_unknown", refused, REFUSAL(UNKNOWN, NAT) },
	{ "refused_route", refused, REFUSAL(ROUTE, NO_ROUTE) },
	{ "refused_ipsec", refused, REFUSAL(IPSEC, IPSEC) },
	{ "refused_option", refused, REFUSAL(OPTION, OPTION) },
	{ "refused_for_a_new_reason", refused, REFUSAL(200, HANDSHAKE) },

	{ "ack_empty", bad_ack, DAMAGE(0) },
	{ "ack_cut_short", bad_ack, DAMAGE(AT_DIAL_SIZE) },
	{ "ack_wrong_mid", bad_ack, DAMAGE(AT_MID, 1, DIAL) },
	{ "ack_version", bad_ack, DAMAGE(AT_DIAL_VERSION, 1, 0x22) },
	{ "ack_two_buffers", bad_ack, DAMAGE(AT_DIAL_BUFS, 2, 2) },
	{ "ack_no_adverts", bad_ack, DAMAGE(AT_DIAL_MAX_ADVERTS, 1, 0) },
	{ "ack_tiny_buffers", bad_ack, DAMAGE(AT_DIAL_SIZE, 4, 15) },
	{}
};
