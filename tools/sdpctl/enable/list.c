// SPDX-License-Identifier: GPL-2.0
/* sdpctl enable --list: the enabled services, and which need a restart. */
#include <stdio.h>
#include <stdlib.h>

#include "../common/cli.h"
#include "../common/table.h"
#include "files.h"
#include "list.h"

static void list_unit(const char *unit, json_object *units, struct table *table)
{
	struct names running = { 0 }, stale = { 0 };
	json_object *entry = json_add_object(units, NULL);
	struct service service = service_load(unit);

	service_find_running(&service, UINT64_MAX, &running);
	service_find_running(&service, files_time(unit), &stale);
	json_add_string(entry, "unit", unit);
	json_add_string(entry, "method", files_method(unit));
	names_to_json(entry, "running", &running);
	names_to_json(entry, "restart", &stale);

	table_cell(table, PLAIN, "%s", unit);
	table_cell(table, PLAIN, "%s", files_method(unit));
	if (stale.count)
		table_cell(table, YELLOW, "needs a restart");
	else
		table_cell(table, PLAIN, "%s", running.count ? "running" :
			   fact_is(service.facts, "LoadState", "loaded") ?
			   "waits for a start" :
			   fact_text(service.facts, "LoadState"));
}

int list_enabled(void)
{
	static const char *const titles[] = { "Unit", "Method", "State" };
	json_object *root = json_new();
	json_object *entries = json_add_array(root, "units");
	struct table table = { .layout = "lll" };
	struct names units = { 0 };

	files_find_units("", true, &units);
	table_titles(&table, titles);
	for (size_t i = 0; i < units.count; i++)
		list_unit(units.all[i], entries, &table);
	if (cli_json)
		json_flush(root);
	else if (units.count)
		table_flush(&table);
	else
		puts("No service is enabled.");
	return EXIT_SUCCESS;
}
