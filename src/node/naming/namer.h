/* Tells the daemon the names of the node's pods. Only root can read the CNI's results, so this
 * follows them and copies just the names and addresses to a file that the daemon can read.
 *
 * It has a thread of its own, so that a slow disk cannot delay the renewal of the lease. */
#pragma once

#define ND_CNI_RESULTS_DIR "/var/lib/cni/results"

struct nd_namer;

/* `results` is the directory, which need not exist, and must outlive the namer. Returns NULL, once
 * logged, if it cannot start. */
struct nd_namer *nd_namer_start(const char *results);

/* The file stays, for the daemon to use until another namer runs. Accepts NULL. */
void nd_namer_stop(struct nd_namer *namer);
