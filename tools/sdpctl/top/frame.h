/* SPDX-License-Identifier: GPL-2.0 */
/* One interval as text, made to fit. */
#ifndef SDPCTL_FRAME_H
#define SDPCTL_FRAME_H

#include <time.h>

#include "activity.h"

struct frame {
	const struct activity *activity;
	time_t time;
	int width, height;	/* 0 for no limit; a live frame has both */
	size_t rows;		/* the most of each table */
};

void frame_print(const struct frame *frame);

#endif /* SDPCTL_FRAME_H */
