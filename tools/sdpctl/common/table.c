// SPDX-License-Identifier: GPL-2.0
/* Tables whose columns are as wide as their contents. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "memory.h"
#include "table.h"

#define GAP 2

struct cell {
	char *text;
	int width;
	enum style style;
};

void table_cell(struct table *table, enum style style, const char *format, ...)
{
	struct cell *cell = APPEND(table->cells, table->count);
	va_list args;

	va_start(args, format);
	cell->text = must_vformat(format, args);
	va_end(args);
	cell->width = text_width(cell->text);
	cell->style = style;
}

void table_titles(struct table *table, const char *const *titles)
{
	for (size_t i = 0; table->layout[i]; i++)
		table_cell(table, BOLD, "%s", titles[i]);
}

/* Blanks are owed until text follows them, so no line ends in any. */
static void print_row(const struct table *table, const struct cell *row,
		      const int *widths)
{
	int owed = table->indent;

	for (size_t i = 0; table->layout[i]; i++) {
		int padding = widths[i] - row[i].width;
		int before = table->layout[i] == 'r' ? padding : 0;

		owed += before;
		if (row[i].width) {
			printf("%*s", owed, "");
			text_print(row[i].style, "%s", row[i].text);
			owed = 0;
		}
		owed += padding - before + GAP;
	}
	putchar('\n');
}

/* Prints the table, and empties it. */
void table_flush(struct table *table)
{
	size_t columns = strlen(table->layout);
	int *widths = must(calloc(columns, sizeof(*widths)));

	for (size_t i = 0; i < table->count; i++)
		if (widths[i % columns] < table->cells[i].width)
			widths[i % columns] = table->cells[i].width;
	for (size_t i = 0; i + columns <= table->count; i += columns)
		print_row(table, &table->cells[i], widths);

	while (table->count)
		free(table->cells[--table->count].text);
	free(table->cells);
	table->cells = NULL;
	free(widths);
}
