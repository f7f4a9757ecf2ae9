// SPDX-License-Identifier: GPL-2.0
/* sdpctl links: the RDMA connections that sockets borrow. */
#include <err.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "../common/cli.h"
#include "../common/host.h"
#include "../common/json.h"
#include "../common/table.h"
#include "../sdpctl.h"
#include "links.h"

static const struct cli cli = {
	.name = "sdpctl links",
	.help =
	"Usage: sdpctl links [OPTION...]\n"
	"\n"
	"Lists the RDMA links of this network namespace. An attached link has\n"
	"the ports of the connection that it carries. A free one waits for the\n"
	"next, until it has been idle for net.sdp.keep_ms.\n"
	"\n"
	"  -H, --no-header         leave out the titles\n"
	CLI_HELP
	"\n"
	"Version is that of the peer's module.\n",
	.letters = "H",
	.options = { { "no-header", no_argument, NULL, 'H' } },
};

static bool is_free(const struct link_row *row)
{
	return !strcmp(row->state, "free");
}

static void add_word(json_object *item, const char *key, const char *word)
{
	json_add_string(item, key, *word ? word : NULL);
}

static void add_count_if(json_object *item, const char *key, bool known,
			 uint64_t count)
{
	if (known)
		json_add_count(item, key, count);
	else
		json_add_string(item, key, NULL);
}

static void add_json(json_object *item, const struct link_row *row)
{
	json_add_count(item, "link", row->number);
	add_word(item, "state", row->state);
	add_word(item, "local_address", row->local.address);
	add_count_if(item, "local_port", row->local.port, row->local.port);
	add_word(item, "peer_address", row->peer.address);
	add_count_if(item, "peer_port", row->peer.port, row->peer.port);
	add_word(item, "owner", row->owner);
	add_word(item, "transport", row->transport);
	add_word(item, "device", row->device);
	add_count_if(item, "device_port", row->port, row->port);
	json_add_count(item, "depth", row->depth);
	json_add_count(item, "age_ms", row->age_ms);
	add_count_if(item, "idle_ms", is_free(row), row->idle_ms);
	add_word(item, "peer_version", row->peer_version);
}

static void print_json(const struct link_list *list)
{
	json_object *root = json_new(), *array = json_add_array(root, "links");

	for (size_t i = 0; i < list->count; i++)
		add_json(json_add_object(array, NULL), &list->rows[i]);
	json_flush(root);
}

static void add_end(struct table *table, const struct link_end *end)
{
	if (!end->port)
		table_cell(table, PLAIN, "%s", end->address);
	else
		table_cell(table, PLAIN,
			   strchr(end->address, ':') ? "[%s]:%u" : "%s:%u",
			   end->address, (unsigned int)end->port);
}

/* In the largest unit of which there are two or more. */
static struct text time_text(uint64_t ms)
{
	static const struct {
		unsigned int seconds;
		char letter;
	} units[] = { { 86400, 'd' }, { 3600, 'h' }, { 60, 'm' }, { 1, 's' } };
	uint64_t seconds = ms / 1000;
	size_t i = 0;

	while (i + 1 < ARRAY_SIZE(units) && seconds / units[i].seconds < 2)
		i++;
	return text_format("%" PRIu64 "%c", seconds / units[i].seconds,
			   units[i].letter);
}

static void add_row(struct table *table, const struct link_row *row)
{
	table_cell(table, PLAIN, "%" PRIu64, row->number);
	table_cell(table, strcmp(row->state, "attached") ? PLAIN : GREEN, "%s",
		   row->state);
	add_end(table, &row->local);
	add_end(table, &row->peer);
	if (*row->device)
		table_cell(table, PLAIN, "%s/%" PRIu64,
			   text_escape(row->device).s, row->port);
	else
		table_cell(table, PLAIN, "-");
	table_cell(table, PLAIN, "%s", time_text(row->age_ms).s);
	table_cell(table, PLAIN, "%s",
		   is_free(row) ? time_text(row->idle_ms).s : "-");
	table_cell(table, PLAIN, "%s",
		   *row->peer_version ? row->peer_version : "-");
}

static void print_table(const struct link_list *list, bool header)
{
	static const char *const titles[] = {
		"Link", "State", "Local", "Peer", "Device", "Age", "Idle",
		"Version",
	};
	struct table table = { .layout = "rllllrrl" };

	if (header)
		table_titles(&table, titles);
	for (size_t i = 0; i < list->count; i++)
		add_row(&table, &list->rows[i]);
	table_flush(&table);
}

int links_main(int argc, char **argv)
{
	struct link_list list;
	bool header = true;

	while (cli_option(&cli, argc, argv))
		header = false;
	cli_end(argc, argv);

	host_need_module();
	if (!links_read(&list))
		errx(EXIT_FAILURE,
		     "the loaded ib_sdp lists no links; see \"sdpctl --version\"");
	if (cli_json)
		print_json(&list);
	else
		print_table(&list, header);
	free(list.rows);
	return EXIT_SUCCESS;
}
