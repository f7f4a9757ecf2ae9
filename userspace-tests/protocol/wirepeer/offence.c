// SPDX-License-Identifier: GPL-2.0
/* Sending a message that breaks a rule. */
#include "offence.h"

/* Sets the scene, which the module must bear, and then sends the message. */
void offence_commit(struct rig *rig, const struct offence *offence)
{
	struct message message = offence->message;
	struct peer *peer = &rig->peer;
	size_t len;

	if (offence->scene)
		offence->scene(rig);
	peer_sync(peer);
	check(peer_await_credits(peer, FOR_PAYLOAD));
	rig_expect_count(rig, "protocol_errors", 0);

	peer_stamp(peer, &message);
	message.mseq += offence->mseq;
	message.mseq_ack += offence->mseq_ack;
	message.bufs += offence->bufs;
	len = peer_compose(peer, &message) - offence->cut;
	put_number(link_send_buffer(&peer->link) + AT_LEN, 4,
		   len + offence->len);
	link_send(&peer->link, len, 0);
}
