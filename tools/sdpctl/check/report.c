// SPDX-License-Identifier: GPL-2.0
/* Collects findings, and prints them. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "../common/json.h"
#include "../common/memory.h"
#include "check.h"

#define INDENT 8

static const struct {
	const char *name;
	enum style style;
} statuses[] = {
	[OK]	= { "ok", GREEN },
	[NOTE]	= { "note", CYAN },
	[WARN]	= { "warn", YELLOW },
	[FAIL]	= { "fail", RED },
};

void report_add(struct report *report, enum status status, const char *format,
		...)
{
	va_list args;

	va_start(args, format);
	*APPEND(report->findings, report->count) = (struct finding){
		.subject = report->subject,
		.check = report->check,
		.status = status,
		.message = must_vformat(format, args),
	};
	va_end(args);
}

void report_fix(struct report *report, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	report->findings[report->count - 1].fix = must_vformat(format, args);
	va_end(args);
}

void report_command(struct report *report, const char *format, ...)
{
	struct finding *finding = &report->findings[report->count - 1];
	va_list args;

	va_start(args, format);
	finding->command = must_vformat(format, args);
	va_end(args);
}

/* Turns the failures from that index on into warnings. */
void report_soften(struct report *report, size_t from)
{
	for (size_t i = from; i < report->count; i++)
		if (report->findings[i].status == FAIL)
			report->findings[i].status = WARN;
}

/* The first failure from that index on, or NULL. */
const struct finding *report_failure(const struct report *report, size_t from)
{
	for (size_t i = from; i < report->count; i++)
		if (report->findings[i].status == FAIL)
			return &report->findings[i];
	return NULL;
}

/* Messages quote the rule file, and the names of devices. */
void report_print_finding(const struct finding *finding)
{
	text_print(statuses[finding->status].style, "  %-*s", INDENT - 2,
		   statuses[finding->status].name);
	text_wrap(INDENT, text_escape(finding->message).s);
	if (finding->fix)
		text_wrap(printf("%*s%s: ", INDENT, "",
				 finding->status == NOTE ? "Tip" : "Fix"),
			  text_escape(finding->fix).s);
	if (finding->command)
		text_print(BOLD, "%*s# %s\n", INDENT, "",
			   text_escape(finding->command).s);
}

void report_print(const struct report *report)
{
	const char *subject = "";
	size_t warnings = 0;

	for (size_t i = 0; i < report->count; i++) {
		const struct finding *finding = &report->findings[i];

		if (strcmp(subject, finding->subject.s) != 0)
			text_print(BOLD, "%s%s\n", i ? "\n" : "",
				   text_escape(finding->subject.s).s);
		subject = finding->subject.s;
		report_print_finding(finding);
		warnings += finding->status == WARN;
	}
	putchar('\n');
	if (report_failure(report, 0))
		return;
	text_print(GREEN, "SDP can work on this host");
	if (warnings)
		printf(", but see the warning%s", warnings > 1 ? "s" : "");
	puts(".");
}

void report_add_json(const struct report *report, json_object *root)
{
	json_object *array = json_add_array(root, "findings");

	for (size_t i = 0; i < report->count; i++) {
		const struct finding *finding = &report->findings[i];
		json_object *item = json_add_object(array, NULL);

		json_add_string(item, "subject", finding->subject.s);
		json_add_string(item, "check", finding->check);
		json_add_string(item, "status", statuses[finding->status].name);
		json_add_string(item, "message", finding->message);
		json_add_string(item, "fix", finding->fix);
		json_add_string(item, "command", finding->command);
	}
}

void report_print_json(const struct report *report)
{
	json_object *root = json_new();

	json_add_bool(root, "usable", !report_failure(report, 0));
	report_add_json(report, root);
	json_flush(root);
}

void report_free(struct report *report)
{
	for (size_t i = 0; i < report->count; i++) {
		free(report->findings[i].message);
		free(report->findings[i].fix);
		free(report->findings[i].command);
	}
	free(report->findings);
}
