/* SPDX-License-Identifier: GPL-2.0 */
/* A terminal that is drawn over again and again, and left as it was found. */
#ifndef SDPCTL_SCREEN_H
#define SDPCTL_SCREEN_H

#include <sys/ioctl.h>

enum screen_event { SCREEN_TIME_UP, SCREEN_STALE, SCREEN_QUIT };

/* Of standard output. It has 0 columns unless that is a terminal. */
struct winsize screen_size(void);

/* Standard output is the screen's from here until the program exits. */
void screen_open(void);
void screen_clear(void);
/* Shows what has been printed, and waits until traffic_now() is @deadline. */
enum screen_event screen_wait(double deadline);

#endif /* SDPCTL_SCREEN_H */
