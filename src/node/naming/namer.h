/* Tells the daemon the names of the node's pods. Only root can read the CNI's result files, so the
 * namer watches them, and copies just the names and addresses to a file that the daemon can read.
 *
 * The namer has its own thread, so that a slow disk cannot delay the renewal of the lease. */
#pragma once

#define ND_CNI_RESULTS_DIR "/var/lib/cni/results"

struct nd_namer;

/* `results` is the path of the CNI's result directory. The directory need not exist, but the string
 * must outlive the namer. Returns NULL if the namer cannot start. */
struct nd_namer *nd_namer_start(const char *results);

/* Stops the thread. The file of names stays, for the daemon to use until another namer runs.
 * Accepts NULL. */
void nd_namer_stop(struct nd_namer *namer);
