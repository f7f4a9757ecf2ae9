// SPDX-License-Identifier: GPL-2.0
/* /proc/net/sdplinks: a row for each link. New columns go at the end. */

#include <linux/proc_fs.h>
#include <linux/seq_file_net.h>

#include "internal.h"

struct sdp_table {
	struct mutex lock;		/* keeps any from leaving @links */
	struct xarray links;		/* by their numbers */
};

static unsigned int sdp_table_id __read_mostly;

struct sdp_link_row {
	struct sdp_path path;
	struct sdp_release release;
	struct sdp_name name;
	unsigned long idle;
	const char *owner;
	u32 depth;
};

static struct sdp_table *sdp_table(const struct net *net)
{
	return net_generic(net, sdp_table_id);
}

/* Return: the name of its state. */
static const char *sdp_table_fill(struct sdp_link_row *row,
				  struct sdp_link *link)
{
	bool heard = link->lease.heard;
	bool lent;

	spin_lock_irq(&link->user_lock);
	lent = link->ops;
	if (lent)
		row->name = link->served;
	spin_unlock_irq(&link->user_lock);

	row->path = link->path;
	row->release = link->theirs.release;
	row->depth = link->depth;
	row->owner = "-";
	if (heard)
		row->owner = link->lease.owner ? "local" : "peer";

	if (link->state > SDP_LINK_CONNECTED || sdp_link_error(link) ||
	    READ_ONCE(link->doomed))
		return "closing";
	if (lent)
		return "attached";
	if (READ_ONCE(link->expired))
		return "closing";
	if (!heard)
		return "dialling";
	row->idle = max_t(long, jiffies - link->since, 0);
	return "free";
}

static const char *sdp_table_transport(u8 transport)
{
	switch (transport) {
	case SDP_TRANSPORT_IB:
		return "ib";
	case SDP_TRANSPORT_ROCE:
		return "roce";
	case SDP_TRANSPORT_IWARP:
		return "iwarp";
	default:
		return "-";
	}
}

static int sdp_table_show(struct seq_file *seq, void *v)
{
	struct sdp_link_row row = {};
	const struct sdp_release *release = &row.release;
	struct sdp_link *link = v;
	const char *state;

	if (v == SEQ_START_TOKEN) {
		seq_puts(seq, "link local_address rem_address local_port rem_port state owner transport device port depth age_ms idle_ms peer_version\n");
		return 0;
	}

	/* Its mutexes can be held for minutes, so a row may be a bit stale. */
	state = data_race(sdp_table_fill(&row, link));
	seq_printf(seq, "%u %pISc %pISc %u %u %s %s %s ", link->number,
		   &link->ends.local, &link->ends.peer, row.name.port,
		   row.name.peer_port, state, row.owner,
		   sdp_table_transport(row.path.transport));
	seq_escape(seq, row.path.device[0] ? row.path.device : "-", " \t\n\\");
	seq_printf(seq, " %u %u %llu %llu ", row.path.port, row.depth,
		   jiffies64_to_msecs(jiffies - link->made),
		   jiffies64_to_msecs(row.idle));
	if (release->major || release->minor || release->patch)
		seq_printf(seq, "%u.%u.%u\n", release->major, release->minor,
			   release->patch);
	else
		seq_puts(seq, "-\n");
	return 0;
}

/* The position is a link's number, so a long table is read in linear time. */
static void *sdp_table_find(struct seq_file *seq, loff_t *pos)
{
	unsigned long number = *pos;
	struct sdp_link *link;

	link = xa_find(&sdp_table(seq_file_net(seq))->links, &number, U32_MAX,
		       XA_PRESENT);
	if (!link || number < *pos)
		return NULL;
	*pos = number;
	return link;
}

static void *sdp_table_start(struct seq_file *seq, loff_t *pos)
{
	mutex_lock(&sdp_table(seq_file_net(seq))->lock);
	return *pos ? sdp_table_find(seq, pos) : SEQ_START_TOKEN;
}

static void *sdp_table_next(struct seq_file *seq, void *v, loff_t *pos)
{
	++*pos;
	return sdp_table_find(seq, pos);
}

static void sdp_table_stop(struct seq_file *seq, void *v)
{
	mutex_unlock(&sdp_table(seq_file_net(seq))->lock);
}

static const struct seq_operations sdp_table_seq_ops = {
	.start	= sdp_table_start,
	.next	= sdp_table_next,
	.stop	= sdp_table_stop,
	.show	= sdp_table_show,
};

/* A link that gets no row, for want of memory, works all the same. */
void sdp_table_add(struct sdp_link *link)
{
	link->has_row = !xa_insert(&sdp_table(link->ends.net)->links,
				   link->number, link,
				   GFP_KERNEL | __GFP_NOWARN);
}

void sdp_table_remove(struct sdp_link *link)
{
	struct sdp_table *table = sdp_table(link->ends.net);

	if (!link->has_row)
		return;
	mutex_lock(&table->lock);
	xa_erase(&table->links, link->number);
	mutex_unlock(&table->lock);
}

static int __net_init sdp_table_net_init(struct net *net)
{
	mutex_init(&sdp_table(net)->lock);
	xa_init(&sdp_table(net)->links);
	if (!proc_create_net("sdplinks", 0444, net->proc_net,
			     &sdp_table_seq_ops,
			     sizeof(struct seq_net_private)))
		return -ENOMEM;
	return 0;
}

/* Links hold their namespace, so the table is empty. */
static void __net_exit sdp_table_net_exit(struct net *net)
{
	remove_proc_entry("sdplinks", net->proc_net);
	xa_destroy(&sdp_table(net)->links);
}

static struct pernet_operations sdp_table_net_ops = {
	.init	= sdp_table_net_init,
	.exit	= sdp_table_net_exit,
	.id	= &sdp_table_id,
	.size	= sizeof(struct sdp_table),
};

int __init sdp_table_init(void)
{
	return register_pernet_subsys(&sdp_table_net_ops);
}

/* No link is left. */
void sdp_table_exit(void)
{
	unregister_pernet_subsys(&sdp_table_net_ops);
}
