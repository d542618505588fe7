/* Folds the lines of a search walk into the line of its last step, for `trace`.
 *
 * The line for an NXDOMAIN in the cluster's domain is held back. If the same client then asks for
 * the next step of the walk, the held line is dropped and counted in the next step's line.
 * Otherwise the name was not a step, and its line is sent late. */
#pragma once

#include <jansson.h>

#include "history/event.h"
#include "util/list.h"

/* How long a denial is held back for the reply to the next step. */
#define ND_WALK_PAUSE_MS 1000

/* Sends a line, and takes ownership of it. */
typedef void nd_walks_send_fn(void *ctx, json_t *line);

struct nd_walks {
    const uint8_t *cluster_domain; /* borrowed */
    nd_walks_send_fn *send;
    void *ctx;

    struct nd_list held; /* oldest first */
    size_t held_count;
};

void nd_walks_init(struct nd_walks *walks, const uint8_t *cluster_domain, nd_walks_send_fn *send,
                   void *ctx);

/* Drops the lines that are still held back. */
void nd_walks_deinit(struct nd_walks *walks);

/* Takes ownership of the event's line, which is NULL if the event is not to be shown. A line that
 * also stands for earlier steps gets the keys "steps" and "steps_ms". */
void nd_walks_note(struct nd_walks *walks, const struct nd_event *event, json_t *line);

/* Sends the lines that have been held back for ND_WALK_PAUSE_MS, and also the oldest lines if too
 * many are held. */
void nd_walks_expire(struct nd_walks *walks, uint64_t now_ms);
