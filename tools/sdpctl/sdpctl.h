/* SPDX-License-Identifier: GPL-2.0 */
/* The subcommands. Each has a row in main.c. */
#ifndef SDPCTL_H
#define SDPCTL_H

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))

/* @argv[0] is the subcommand's name. Each returns the exit status. */
int run_main(int argc, char **argv);
int adopt_main(int argc, char **argv);
int enable_main(int argc, char **argv);
int disable_main(int argc, char **argv);
int sockets_main(int argc, char **argv);
int links_main(int argc, char **argv);
int top_main(int argc, char **argv);
int stats_main(int argc, char **argv);
int check_main(int argc, char **argv);
int holders_main(int argc, char **argv);
int bench_main(int argc, char **argv);
int tune_main(int argc, char **argv);

/* sdpctl --version */
int version_main(void);

/* The whole program, when it is called sdpnetstat. */
int netstat_main(int argc, char **argv);

#endif /* SDPCTL_H */
