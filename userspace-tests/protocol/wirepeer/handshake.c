// SPDX-License-Identifier: GPL-2.0
/* The steps by which a rig gets a link, attaches it and gives it back. */
#include <unistd.h>

#include "rig.h"

/* Makes a queue pair, and writes a Dial with the tokens that the rig has. */
size_t rig_prepare_dial(struct rig *rig, uint8_t *wire)
{
	struct sockaddr_in service = { AF_INET, htons(SERVICE_PORT),
				       module_address };
	struct dial dial = rig->peer.ours;

	link_resolve(&rig->peer.link, rig->host->address, service);
	peer_post_buffers(&rig->peer);
	dial.name = rig->anchor.name;
	dial.token = rig->token;
	dial.peer_token = rig->their_token;
	return encode_dial(DIAL, &dial, wire);
}

/* Returns why the Dial is refused. Otherwise we have to speak first. */
enum reason rig_send_dial(struct rig *rig, const uint8_t *wire, size_t len)
{
	struct link *link = &rig->peer.link;
	enum reason reason;

	if (link_connect(link, wire, len)) {
		peer_start(&rig->peer, DIAL_ACK);
		return NO_REASON;
	}
	reason = decode_refusal(link->private_data, link->private_len);
	peer_drop_link(&rig->peer);
	return reason;
}

enum reason rig_dial(struct rig *rig)
{
	uint8_t wire[DIAL_BYTES];

	return rig_send_dial(rig, wire, rig_prepare_dial(rig, wire));
}

/* Gets a link by a Dial that has the module's token. */
void rig_dial_link(struct rig *rig)
{
	check_equal(rig_dial(rig), NO_REASON);
	peer_sync(&rig->peer);
}

/* Takes the module's Dial for this connection, and learns its token. */
void rig_await_dial(struct rig *rig, uint8_t back)
{
	struct name wanted = rig->anchor.their_name;
	struct peer *peer = &rig->peer;

	/* Whoever can cause a dial back must learn nothing by it. */
	if (back)
		wanted.seq = rig->anchor.name.seq;
	for (;;) {
		require(link_take_request(&peer->link, rig->host->service,
					  MAX_WAIT_MS), "no Dial came");
		peer_start(peer, DIAL);
		if (peer->theirs.name.port == wanted.port)
			break;
		/* The last connection of this address may have asked again. */
		rig_refuse_dial(rig, UNKNOWN);
	}
	check(!memcmp(&peer->theirs.name, &wanted, sizeof(wanted)));
	check_equal(peer->theirs.flags & BACK, back);
	check(memcmp(&peer->theirs.token, &(struct token){}, TOKEN_BYTES) != 0);
	rig->their_token = peer->theirs.token;
}

/* The module speaks first, and asks for an answer. */
void rig_accept_dial(struct rig *rig)
{
	struct peer *peer = &rig->peer;
	uint8_t wire[DIAL_ACK_BYTES];
	size_t len = encode_dial(DIAL_ACK, &peer->ours, wire);

	peer_post_buffers(peer);
	link_accept(&peer->link, wire, len);
	check(peer_pump(peer));
	check_equal(peer->rx_acked, 1);
}

/* With no reason, the reject is one that any program might send. */
void rig_refuse_dial(struct rig *rig, enum reason reason)
{
	uint8_t wire[REFUSAL_BYTES];

	encode_refusal(reason, wire);
	link_reject(&rig->peer.link, wire, reason ? sizeof(wire) : 0);
	peer_drop_link(&rig->peer);
}

static void draw_dial_back(struct rig *rig)
{
	rig->their_token = (struct token){};
	check_equal(rig_dial(rig), LATER);
	rig_await_dial(rig, BACK);
	check(!memcmp(&rig->peer.theirs.peer_token, &rig->token, TOKEN_BYTES));
}

/* Leaves the rig without a link, and the module willing to dial back. */
void rig_learn_token(struct rig *rig)
{
	draw_dial_back(rig);
	rig_refuse_dial(rig, RESOURCES);
	usleep(DIAL_BACK_GAP_US + JIFFIES_US);
}

/* Gets a free link that the peer owns, as at first contact. */
void rig_get_link(struct rig *rig)
{
	draw_dial_back(rig);
	rig_accept_dial(rig);
}

struct message rig_next_attach(struct rig *rig, uint8_t terms)
{
	return MESSAGE(ATTACH, .word = ++rig->number, .terms = terms,
		       .name = rig->anchor.name);
}

/* IS_READY stands for the offset 0. Any other takes a Ready. */
static uint8_t terms_at(uint8_t terms, uint64_t offset)
{
	return offset ? terms & ~IS_READY : terms;
}

static void send_terms(struct rig *rig, struct message message)
{
	message.terms = terms_at(message.terms, rig_received_offset(rig));
	peer_send(&rig->peer, message);
	rig->peer.ready = rig->fenced && (message.terms & IS_READY);
	if (message.terms & IS_STRICT)
		rig->mark = STRICT_MARK;
}

/* The link is attached. Each end says what its terms could not. */
static void exchange_readies(struct rig *rig, uint8_t terms)
{
	uint64_t offset = rig_received_offset(rig);

	rig->lost = 0;
	if ((rig->their_terms & IS_READY) && rig_sent_offset(rig))
		rig_await_ready(rig, false);
	if ((terms & IS_READY) && offset && rig->fenced) {
		peer_send(&rig->peer, MESSAGE(READY, .offset = offset));
		rig->peer.ready = true;
	}
}

static void check_terms(struct rig *rig, uint8_t got, uint8_t wanted)
{
	check_equal(got, terms_at(wanted, rig_sent_offset(rig)));
	rig->their_terms = wanted;
}

void rig_attach(struct rig *rig, uint8_t terms, uint8_t their_terms)
{
	struct message reply;

	send_terms(rig, rig_next_attach(rig, terms));
	reply = peer_await(&rig->peer, ATTACH_REPLY);
	check_equal(reply.reason, NO_REASON);
	check_equal(reply.word, rig->number);
	check_equal(reply.name.seq, rig->anchor.their_name.seq);
	check_terms(rig, reply.terms, their_terms);
	exchange_readies(rig, terms);
}

/* The attached link goes without a Detach. */
void rig_lose_link(struct rig *rig)
{
	peer_drop_link(&rig->peer);
	rig->lost = rig->number;
}

/* A strict peer replaces a link that has failed, once the module lets it. */
void rig_replace_link(struct rig *rig)
{
	struct message reply;

	rig_lose_link(rig);
	rig_dial_link(rig);
	do {
		send_terms(rig, rig_next_attach(rig, IS_STRICT | IS_READY));
		reply = peer_await(&rig->peer, ATTACH_REPLY);
	} while (reply.reason == LATER && !usleep(POLL_US) &&
		 rig->number < MAX_WAIT_MS * 1000 / POLL_US);
	check_equal(reply.reason, NO_REASON);
	check_terms(rig, reply.terms, IS_STRICT | IS_READY);
	exchange_readies(rig, IS_READY);
}

void rig_await_attach(struct rig *rig, uint8_t their_terms)
{
	struct message attach = peer_await(&rig->peer, ATTACH);
	struct name wanted = rig->anchor.their_name;

	check(!memcmp(&attach.name, &wanted, sizeof(wanted)));
	check_equal(attach.word, ++rig->number);
	check_terms(rig, attach.terms, their_terms);
}

/* The module dials, and sends its Attach on the new link. */
void rig_await_request(struct rig *rig, uint8_t their_terms)
{
	rig_await_dial(rig, 0);
	rig_accept_dial(rig);
	rig_await_attach(rig, their_terms);
}

struct message rig_acceptance(struct rig *rig, uint8_t terms)
{
	return MESSAGE(ATTACH_REPLY, .word = rig->number, .terms = terms,
		       .name.seq = rig->anchor.name.seq);
}

void rig_accept_attach(struct rig *rig, uint8_t terms)
{
	send_terms(rig, rig_acceptance(rig, terms));
	exchange_readies(rig, terms);
}

/* Gives a strict module the new link that it asks for. */
void rig_serve(struct rig *rig)
{
	rig_await_request(rig, IS_STRICT | IS_READY);
	rig_accept_attach(rig, IS_STRICT | IS_READY);
}

/* The peer gives the link back, as an idle end does. */
void rig_detach(struct rig *rig)
{
	peer_send(&rig->peer, MESSAGE(DETACH, .word = IDLE));
	peer_await(&rig->peer, DETACH);
	peer_renew(&rig->peer);
	peer_expect_nothing(&rig->peer);
}
