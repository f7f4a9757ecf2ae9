// SPDX-License-Identifier: GPL-2.0
/*
 * A link's lifetime, and getting its work item to run.
 *
 * The owner has one reference, and the work item one while it is queued or
 * running. The id and the queue pair go earlier, when the owner detaches.
 */

#include <linux/cred.h>
#include <linux/sched/task.h>
#include <linux/wait_bit.h>

#include "internal.h"

const struct cred *sdp_cm_cred;

static struct workqueue_struct *sdp_cm_wq;

/* For connects that block, so that they do not hold up all the rest. */
static struct workqueue_struct *sdp_dial_wq;

static void sdp_link_release(struct kref *ref)
{
	struct sdp_link *link = container_of(ref, struct sdp_link, ref);

	DEBUG_NET_WARN_ON_ONCE(link->id);
	if (link->dev)
		sdp_device_put(link->dev);
	mem_cgroup_put(link->memcg);
	kfree(link);
}

/**
 * sdp_link_put() - drop a reference to a link
 * @link: the link
 *
 * The owner keeps its reference at least until ->detached().
 *
 * Context: Any.
 */
void sdp_link_put(struct sdp_link *link)
{
	kref_put(&link->ref, sdp_link_release);
}

/* Any context. */
void sdp_link_schedule(struct sdp_link *link)
{
	kref_get(&link->ref);
	if (!queue_work(READ_ONCE(link->may_block) ? sdp_dial_wq : sdp_cm_wq,
			&link->cm_work))
		sdp_link_put(link);
}

/* Any context. */
void sdp_link_signal(struct sdp_link *link, enum sdp_link_event event)
{
	/* Fully ordered, so whoever takes the event sees what came with it. */
	if (test_and_set_bit(event, &link->events))
		return;
	if (READ_ONCE(link->inline_cm))
		wake_up_var(&link->events);
	else
		sdp_link_schedule(link);
}

/**
 * sdp_link_detach() - give a link up
 * @link: the link
 *
 * The link is then destroyed, which is what takes the owner's memory back from
 * the device, and ->detached() tells when. From here on the owner must not
 * post, poll, map, or take or return a buffer. A second call does nothing.
 *
 * Context: The owner's lock, and not inside ->received() or ->sent().
 */
void sdp_link_detach(struct sdp_link *link)
{
	if (link->detaching)
		return;
	/* Hands the queues over to the work. See sdp_cm_detaching(). */
	smp_store_release(&link->detaching, true);
	sdp_link_schedule(link);
}

int __init sdp_link_init(void)
{
	sdp_cm_cred = prepare_kernel_cred(&init_task);
	if (!sdp_cm_cred)
		return -ENOMEM;
	sdp_cm_wq = alloc_workqueue("sdp_cm", WQ_UNBOUND, 0);
	if (!sdp_cm_wq)
		goto put_cred;
	sdp_dial_wq = alloc_workqueue("sdp_dial", WQ_UNBOUND, 0);
	if (!sdp_dial_wq)
		goto destroy_cm_wq;
	return 0;

destroy_cm_wq:
	destroy_workqueue(sdp_cm_wq);
put_cred:
	put_cred(sdp_cm_cred);
	return -ENOMEM;
}

/* Every link has been destroyed, but its work may still be running. */
void sdp_link_exit(void)
{
	destroy_workqueue(sdp_dial_wq);
	destroy_workqueue(sdp_cm_wq);
	put_cred(sdp_cm_cred);
}
