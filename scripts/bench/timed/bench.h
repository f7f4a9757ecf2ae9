/* SPDX-License-Identifier: GPL-2.0 */
#ifndef BENCH_H
#define BENCH_H

#include "../../../tools/traffic/traffic.h"

/* main.c: a negative errno ends the program. */
int check(int result, const char *what);

/* counters.c: what files that hold a number gain in the measured phase. */
void counters_add(const char *path);
void counters_mark(void);
void counters_print(void);

/* idle.c */
void idle_client(const struct traffic_run *run);
void idle_server(const struct traffic_run *run, int listener);

#endif
