// SPDX-License-Identifier: GPL-2.0
/*
 * Tells which rows are of the same socket. The inode alone cannot: there is
 * none before accept() and after close().
 */
#include <stdlib.h>
#include <string.h>

#include "../common/memory.h"
#include "sockets.h"

static int by_ends(const void *left, const void *right)
{
	const struct socket_row *const *a = left, *const *b = right;

	return memcmp(&(*a)->local, &(*b)->local, sizeof((*a)->local)) ?:
	       memcmp(&(*a)->peer, &(*b)->peer, sizeof((*a)->peer));
}

static int by_ends_and_inode(const void *left, const void *right)
{
	const struct socket_row *const *a = left, *const *b = right;

	return by_ends(left, right) ?:
	       ((*a)->inode > (*b)->inode) - ((*a)->inode < (*b)->inode);
}

/* Of the @wanted rows, or of all. The caller frees its rows. */
struct socket_index sockets_index(const struct socket_list *list,
				  bool (*wanted)(const struct socket_row *row))
{
	struct socket_index index = {
		.rows = must(calloc(list->count + 1, sizeof(void *))),
	};

	for (size_t i = 0; i < list->count; i++)
		if (!wanted || wanted(&list->rows[i]))
			index.rows[index.count++] = &list->rows[i];
	qsort(index.rows, index.count, sizeof(void *), by_ends_and_inode);
	return index;
}

static struct socket_row *search(const struct socket_index *index,
				 const struct socket_row *row,
				 comparison_fn_t compare)
{
	struct socket_row **found = bsearch(&row, index->rows, index->count,
					    sizeof(void *), compare);

	return found ? *found : NULL;
}

/* The row with the same ends, unless the two have different files. */
struct socket_row *sockets_find(const struct socket_index *index,
				const struct socket_row *row)
{
	struct socket_row fileless = { .local = row->local, .peer = row->peer };

	if (!row->inode)
		return search(index, row, by_ends);
	return search(index, row, by_ends_and_inode) ?:
	       search(index, &fileless, by_ends_and_inode);
}

static bool is_no_twin(struct socket_row *row, const void *index)
{
	return sockets_is_sdp(row) || !sockets_find(index, row);
}

/*
 * Each of SDP's sockets is in TCP's table too. Drops that row if SDP's own
 * @replaces it. TCP's rows must come first, so that the indexed ones move
 * only after the last search.
 */
void sockets_drop_twins(struct socket_list *list,
			bool (*replaces)(const struct socket_row *row))
{
	struct socket_index index = sockets_index(list, replaces);

	sockets_keep(list, is_no_twin, &index);
	free(index.rows);
}
