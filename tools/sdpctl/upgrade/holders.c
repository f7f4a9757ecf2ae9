// SPDX-License-Identifier: GPL-2.0
/* sdpctl holders: what keeps the module from being unloaded. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "../adopt/adopt.h"
#include "../common/cli.h"
#include "../common/host.h"
#include "../common/json.h"
#include "../common/table.h"
#include "../sdpctl.h"
#include "module.h"

static const struct cli cli = {
	.name = "sdpctl holders",
	.help =
	"Usage: sdpctl holders [OPTION...]\n"
	"\n"
	"Names what keeps ib_sdp from being unloaded: the processes that have\n"
	"SDP sockets, in all network namespaces, and the adopted cgroups. Only\n"
	"root sees them all.\n"
	"\n"
	CLI_HELP,
	.letters = "",
};

struct account {
	bool loaded;
	size_t references;
	struct holders holders;
	char **cgroups;
	size_t nr_cgroups;
	size_t unexplained;
};

static size_t references(void)
{
	double count = host_number(MODULE_FOLDER, "refcnt");

	/* It is -1 while the module is being unloaded. */
	return count > 0 ? (size_t)count : 0;
}

static void account_read(struct account *account)
{
	size_t before = references(), explained;

	account->loaded = host_has(MODULE_FOLDER, "initstate");
	if (!account->loaded)
		return;
	holders_find(&account->holders);
	if (host_is_ours())
		account->nr_cgroups = adopt_list(&account->cgroups);
	/* Sockets come and go during the search. */
	account->references = references();
	if (before < account->references)
		account->references = before;

	explained = account->holders.sockets + account->holders.unaccepted +
		    account->nr_cgroups;
	if (account->references > explained)
		account->unexplained = account->references - explained;
}

static void print_json(const struct account *account)
{
	const struct holders *holders = &account->holders;
	json_object *root = json_new(), *array;

	json_add_bool(root, "loaded", account->loaded);
	json_add_count(root, "references", account->references);
	array = json_add_array(root, "processes");
	for (size_t i = 0; i < holders->count; i++) {
		const struct holder *holder = &holders->processes[i];
		json_object *item = json_add_object(array, NULL);

		json_add_count(item, "pid", holder->pid);
		json_add_string(item, "name", holder->name);
		json_add_string(item, "unit",
				*holder->unit.s ? holder->unit.s : NULL);
		json_add_count(item, "sockets", holder->sockets);
	}
	array = json_add_array(root, "cgroups");
	for (size_t i = 0; i < account->nr_cgroups; i++)
		json_add_string(array, NULL, account->cgroups[i]);
	json_add_count(root, "unaccepted", holders->unaccepted);
	json_add_count(root, "unexplained", account->unexplained);
	json_flush(root);
}

static void print_processes(const struct holders *holders)
{
	static const char *const titles[] = {
		"PID", "Process", "Unit", "Sockets"
	};
	struct table table = { .layout = "rllr", .indent = 2 };

	text_wrap(0,
		  "These processes hold ib_sdp. Stop them, or restart them on plain TCP:");
	table_titles(&table, titles);
	for (size_t i = 0; i < holders->count; i++) {
		const struct holder *holder = &holders->processes[i];

		table_cell(&table, PLAIN, "%d", holder->pid);
		table_cell(&table, PLAIN, "%s", text_escape(holder->name).s);
		table_cell(&table, PLAIN, "%s", *holder->unit.s ?
			   text_escape(holder->unit.s).s : "-");
		table_cell(&table, PLAIN, "%zu", holder->sockets);
	}
	table_flush(&table);
	if (!strcmp(holders->processes->unit.s, "init.scope"))
		text_wrap(0,
			  "systemd keeps the listeners of .socket units: restart those units too.");
}

static void print_unexplained(const struct account *account)
{
	printf("References that remain unexplained: %zu.\n",
	       account->unexplained);
	if (account->holders.hidden)
		text_wrap(0,
			  "Run this as root, to see other users' processes and the adopted cgroups.");
	else
		text_wrap(0,
			  "They may be calls that wait in accept(); sockets that are closing, in flight between processes, registered with io_uring, or outside this container; an adopted cgroup that has just been removed; a dial on soft-iWARP; or a tracer.");
}

static void print_text(const struct account *account)
{
	if (account->holders.count)
		print_processes(&account->holders);
	if (account->nr_cgroups)
		text_wrap(0,
			  "These adopted cgroups hold ib_sdp, until \"sdpctl adopt --undo CGROUP\":");
	for (size_t i = 0; i < account->nr_cgroups; i++)
		printf("  %s\n", text_escape(account->cgroups[i]).s);

	if (account->unexplained)
		print_unexplained(account);
	else if (!account->holders.count && !account->nr_cgroups)
		puts(account->loaded ? "Nothing holds ib_sdp." :
				       "ib_sdp is not loaded.");
}

int holders_main(int argc, char **argv)
{
	struct account account = { 0 };

	cli_option(&cli, argc, argv);
	cli_end(argc, argv);

	account_read(&account);
	if (cli_json)
		print_json(&account);
	else
		print_text(&account);
	while (account.nr_cgroups)
		free(account.cgroups[--account.nr_cgroups]);
	free(account.cgroups);
	free(account.holders.processes);
	return EXIT_SUCCESS;
}
