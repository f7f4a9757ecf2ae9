/* SPDX-License-Identifier: GPL-2.0 */
/* Tables whose columns are as wide as their contents. */
#ifndef SDPCTL_TABLE_H
#define SDPCTL_TABLE_H

#include "text.h"

struct table {
	const char *layout;	/* a letter a column: aligned l or r */
	int indent;
	struct cell *cells;
	size_t count;
};

/* Cells fill the rows from left to right. */
void table_cell(struct table *table, enum style style, const char *format, ...)
	__attribute__((format(printf, 3, 4)));
void table_titles(struct table *table, const char *const *titles);
void table_flush(struct table *table);

#endif /* SDPCTL_TABLE_H */
