// SPDX-License-Identifier: GPL-2.0
/* Attach and AttachReply, each way: names, numbers and refusals. */
#include "rig.h"

/* Returns the number that the refusal gives. */
static uint32_t expect_refusal(struct rig *rig, struct message attach,
			       enum reason reason)
{
	struct message reply;

	peer_send(&rig->peer, attach);
	reply = peer_await(&rig->peer, ATTACH_REPLY);
	check_equal(reply.reason, reason);
	return reply.word;
}

static void wrong_ports(struct rig *rig, const void *arg)
{
	struct message attach;

	rig_connect(rig, BOTH);
	rig_get_link(rig);
	attach = rig_next_attach(rig, IS_STRICT | IS_READY);
	attach.name.port++;
	check_equal(expect_refusal(rig, attach, UNKNOWN), 0);
	attach.name = rig->anchor.name;
	attach.name.peer_port++;
	expect_refusal(rig, attach, UNKNOWN);

	rig_tcp_both_ways(rig, 100);
	rig_finish_lenient(rig);
	rig_expect_count(rig, "attaches", 1);
}

static void miss(struct rig *rig, int times)
{
	const uint32_t guesses[MISSES_MAX] = {
		rig->anchor.name.seq - 1, rig->anchor.name.seq + 1,
		rig->anchor.name.seq ^ 1U << 31, rig->anchor.their_name.seq,
	};
	struct message attach = rig_next_attach(rig, IS_STRICT | IS_READY);

	for (int i = 0; i < times; i++) {
		attach.name.seq = guesses[i];
		check_equal(expect_refusal(rig, attach, UNKNOWN), 0);
	}
}

static void wrong_seq(struct rig *rig, const void *arg)
{
	rig_connect(rig, BOTH);
	rig_get_link(rig);
	miss(rig, MISSES_MAX - 1);
	rig_tcp_both_ways(rig, 100);
	rig_finish_lenient(rig);
	rig_expect_count(rig, "attaches", 1);
}

/* Then even the right one is refused, but only for that connection. */
static void too_many_wrong_seqs(struct rig *rig, const void *arg)
{
	rig_connect(rig, BOTH);
	rig_get_link(rig);
	miss(rig, MISSES_MAX);
	expect_refusal(rig, rig_next_attach(rig, IS_READY), UNKNOWN);
	rig_finish_by_tcp(rig);
	rig_expect_count(rig, "attaches", 0);

	rig_connect(rig, BOTH);
	rig_finish_lenient(rig);
}

/* A link serves only the two addresses that its tokens vouch for. */
static void connection_of_another_host(struct rig *rig, const void *arg)
{
	struct rig *other = rig_create();

	rig_connect(other, BOTH);
	rig_connect(rig, BOTH);
	rig_get_link(rig);
	expect_refusal(rig, rig_next_attach(other, IS_STRICT), UNKNOWN);
	rig_finish_by_tcp(other);
	rig_destroy(other);
	rig_expect_count(rig, "attaches", 0);
}

static void plain_socket(struct rig *rig, const void *arg)
{
	rig_connect(rig, BOTH);
	rig_get_link(rig);
	rig_connect(rig, NOT_SDP);
	expect_refusal(rig, rig_next_attach(rig, IS_STRICT), PLAIN);
	rig_tcp_both_ways(rig, 100);
	rig_expect_count(rig, "attaches", 0);
}

/* The peer learns that TCP has all that there will be. */
static void closed_socket(struct rig *rig, const void *arg)
{
	rig_connect(rig, BOTH);
	rig_get_link(rig);
	end_send(&rig->end, 100);
	close_socket(&rig->end.fd);
	expect_refusal(rig, rig_next_attach(rig, IS_STRICT), CLOSED);
	rig_tcp_receive(rig, 100);
	anchor_expect_end(&rig->anchor, 0);
	rig_expect_count(rig, "attaches", 0);
}

static void old_number(struct rig *rig, const void *arg)
{
	struct message attach;

	rig_connect(rig, BOTH);
	rig_get_link(rig);
	rig->number = 4;
	rig_attach(rig, IS_READY, 0);
	rig_detach(rig);

	attach = rig_next_attach(rig, IS_STRICT | IS_READY);
	for (attach.word = 5; attach.word > 3; attach.word--)
		check_equal(expect_refusal(rig, attach, SUPERSEDED), 5);
	rig_finish_lenient(rig);
	rig_expect_count(rig, "attaches", 2);
}

static void open_with_two_links(struct rig *rig)
{
	rig_open_switched(rig);
	peer_sync(&rig->peer);
	rig_swap_links(rig);
	rig_dial_link(rig);
}

static void wrong_seq_on_another_link(struct rig *rig, const void *arg)
{
	open_with_two_links(rig);
	miss(rig, MISSES_MAX);
	rig_swap_links(rig);
	rig_finish_by_link(rig);
	rig_expect_count(rig, "attaches", 1);
}

static void same_number_on_another_link(struct rig *rig, const void *arg)
{
	open_with_two_links(rig);
	rig->number--;
	expect_refusal(rig, rig_next_attach(rig, IS_READY), SUPERSEDED);
	rig_swap_links(rig);
	rig_finish_by_link(rig);
	rig_expect_count(rig, "attaches", 1);
}

/* The first link counts as lost. */
static void replaces_a_link(struct rig *rig, const void *arg)
{
	open_with_two_links(rig);
	expect_refusal(rig, rig_next_attach(rig, IS_READY), LATER);
	link_await_end(&rig->spare.link);
	end_await_fallback(&rig->end, SDP_FALLBACK_LINK_LOST);
	rig_attach(rig, IS_READY, IS_READY);
	rig_finish_by_link(rig);
	rig_expect_count(rig, "attaches", 2);
}

/* The module's Attach is out on the spare link, and ours has its number. */
static void prepare_tie(struct rig *rig)
{
	rig_await_request(rig, IS_STRICT | IS_READY);
	rig->number--;
	rig_swap_links(rig);
	rig_dial_link(rig);
}

static void refuse(struct rig *rig, enum reason reason, uint32_t number)
{
	peer_send(&rig->peer,
		  MESSAGE(ATTACH_REPLY, .word = number, .reason = reason));
}

static void module_wins_a_tie(struct rig *rig, const void *arg)
{
	rig_accept(rig, SDP);
	prepare_tie(rig);
	expect_refusal(rig, rig_next_attach(rig, IS_STRICT), SUPERSEDED);
	rig_swap_links(rig);
	rig_finish_connect(rig);
	rig_expect_count(rig, "attaches", 1);
}

/* With @arg, the peer accepts the losing Attach, which costs its link. */
static void peer_wins_a_tie(struct rig *rig, const void *arg)
{
	rig_connect(rig, SDP);
	prepare_tie(rig);
	rig_attach(rig, IS_STRICT | IS_READY, IS_STRICT | IS_READY);
	end_accept(&rig->end, rig->listener);

	rig_swap_links(rig);
	if (arg) {
		rig_accept_attach(rig, IS_STRICT | IS_READY);
		link_await_end(&rig->peer.link);
	} else {
		refuse(rig, SUPERSEDED, rig->number);
		peer_expect_nothing(&rig->peer);
	}
	rig_swap_links(rig);
	rig_finish_by_link(rig);
	rig_expect_count(rig, "attaches", 1);
}

static void await_first_attach(struct rig *rig)
{
	rig_accept(rig, SDP);
	rig_await_request(rig, IS_STRICT | IS_READY);
}

static void await_lenient_attach(struct rig *rig)
{
	set_sysctl("sdp/attach_bytes", "0");
	rig_accept(rig, BOTH);
	rig_await_request(rig, IS_READY);
}

/* It asks on the same link, with a number that beats the refusal's. */
static void module_asks_again(struct rig *rig, const void *arg)
{
	enum reason reason = *(const int *)arg;

	await_first_attach(rig);
	if (reason == SUPERSEDED)
		rig->number = 7;
	refuse(rig, reason, rig->number);
	rig_await_attach(rig, IS_STRICT | IS_READY);
	rig_finish_connect(rig);
	rig_expect_count(rig, "links_made", 1);
}

static void reply_with_another_number(struct rig *rig, const void *arg)
{
	struct message reply;

	await_first_attach(rig);
	reply = rig_acceptance(rig, IS_STRICT | IS_READY);
	reply.word++;
	peer_send(&rig->peer, reply);
	link_await_end(&rig->peer.link);
	peer_drop_link(&rig->peer);
	rig_expect_count(rig, "attaches", 0);
	rig_serve(rig);
	check_equal(end_await_connect(&rig->end), 0);
	rig_close(rig);
}

/* The module's own number is all that a false service has been told. */
static void accept_without_proof(struct rig *rig)
{
	struct message reply = rig_acceptance(rig, IS_STRICT | IS_READY);

	reply.name.seq = rig->anchor.their_name.seq;
	peer_send(&rig->peer, reply);
	peer_post(&rig->peer, MESSAGE(DATA, .payload = 10), 0);
	link_await_end(&rig->peer.link);
	peer_drop_link(&rig->peer);
	rig->peer.sent = 0;
}

static void reply_with_wrong_seq(struct rig *rig, const void *arg)
{
	await_first_attach(rig);
	accept_without_proof(rig);
	check_equal(end_await_connect(&rig->end), ECONNREFUSED);
	anchor_expect_end(&rig->anchor, ECONNRESET);

	await_lenient_attach(rig);
	accept_without_proof(rig);
	end_await_fallback(&rig->end, SDP_FALLBACK_NAT);
	rig_finish_by_tcp(rig);
	rig_expect_count(rig, "attaches", 0);
	rig_expect_count(rig, "links_made", 2);
}

/* Under each policy. The second connection finds the link free. */
static void refused(struct rig *rig, const void *arg)
{
	const struct refusal *refusal = arg;

	await_first_attach(rig);
	refuse(rig, refusal->reason, 0);
	check_equal(end_await_connect(&rig->end), ECONNREFUSED);
	anchor_expect_end(&rig->anchor, ECONNRESET);
	peer_sync(&rig->peer);

	set_sysctl("sdp/attach_bytes", "0");
	rig_accept(rig, BOTH);
	rig_await_attach(rig, IS_READY);
	refuse(rig, refusal->reason, 0);
	end_await_fallback(&rig->end, refusal->why);
	rig_finish_by_tcp(rig);
	peer_expect_nothing(&rig->peer);
	rig_expect_count(rig, "links_made", 1);
	rig_expect_count(rig, "attaches", 0);
}

/* What a lenient peer wrote before it closed is not lost. */
static void refused_as_closed(struct rig *rig, const void *arg)
{
	await_first_attach(rig);
	rig_tcp_send(rig, 100);
	check_call(!shutdown(rig->anchor.fd, SHUT_WR));
	refuse(rig, CLOSED, 0);
	check_equal(end_await_connect(&rig->end), 0);
	check_equal(end_recv(&rig->end, 101), 100);
	check_equal(end_recv(&rig->end, 1), 0);
	check_equal(end_info(&rig->end).tcp_rx_bytes, 100);
	close_socket(&rig->end.fd);
	anchor_expect_end(&rig->anchor, 0);
}

/* @arg comes in place of the reply. None of it may reach the program. */
static void no_reply(struct rig *rig, const void *arg)
{
	await_lenient_attach(rig);
	peer_send(&rig->peer, *(const struct message *)arg);
	rig->peer.sent = 0;
	link_await_end(&rig->peer.link);
	rig->faults++;
	end_await_fallback(&rig->end, SDP_FALLBACK_HANDSHAKE);
	rig_finish_by_tcp(rig);
}

const struct test_case attach_cases[] = {
	{ "wrong_ports", wrong_ports },
	{ "wrong_seq", wrong_seq },
	{ "too_many_wrong_seqs", too_many_wrong_seqs },
	{ "wrong_seq_on_another_link", wrong_seq_on_another_link },
	{ "connection_of_another_host", connection_of_another_host },
	{ "plain_socket", plain_socket },
	{ "closed_socket", closed_socket },
	{ "old_number", old_number },
	{ "same_number_on_another_link", same_number_on_another_link },
	{ "replaces_a_link", replaces_a_link },
	{ "module_wins_a_tie", module_wins_a_tie },
	{ "peer_wins_a_tie", peer_wins_a_tie },
	{ "peer_accepts_the_loser", peer_wins_a_tie, "" },

	{ "refused_until_later", module_asks_again, &(int){ LATER } },
	{ "refused_as_superseded", module_asks_again, &(int){ SUPERSEDED } },
	{ "refused_as_closed", refused_as_closed },
	{ "refused_plain", refused, REFUSAL(PLAIN, NO_LISTENER) },
	{ "refused_denied", refused, REFUSAL(DENIED, DENIED) },
	{ "refused_unknown", refused, REFUSAL(UNKNOWN, NAT) },
	{ "refused_for_a_new_reason", refused, REFUSAL(200, HANDSHAKE) },
	{ "reply_with_another_number", reply_with_another_number },
	{ "reply_with_wrong_seq", reply_with_wrong_seq },
	{ "data_before_the_reply", no_reply, &MESSAGE(DATA, .payload = 10) },
	{ "switch_before_the_reply", no_reply, &MESSAGE(SWITCH) },
	{ "payload_in_the_reply", no_reply,
	  &MESSAGE(ATTACH_REPLY, .word = 1, .payload = 1) },
	{}
};
