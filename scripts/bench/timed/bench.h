/* SPDX-License-Identifier: GPL-2.0 */
#ifndef BENCH_H
#define BENCH_H

#include "../../../tools/traffic/traffic.h"

/* main.c: a negative errno ends the program. */
int check(int result, const char *what);

/* idle.c */
void idle_client(const struct traffic_run *run);
void idle_server(const struct traffic_run *run, int listener);

#endif
