/* Folds the lines of a search walk into the line of its last step, for `trace`.
 *
 * A denial in the cluster's domain is held back. If the same client then asks for the next step,
 * the denial is dropped and counted in that step's line. If not, it was no step, and is sent late.
 */
#pragma once

#include <jansson.h>

#include "history/event.h"
#include "util/list.h"

/* How long a denial is held back for the reply to the next step. */
#define ND_WALK_PAUSE_MS 1000

/* Takes the line. */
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

/* Drops what is held. */
void nd_walks_deinit(struct nd_walks *walks);

/* Takes the event's line, which is NULL if it is not to be shown. A line that stands for earlier
 * steps too gets the keys "steps" and "steps_ms". */
void nd_walks_note(struct nd_walks *walks, const struct nd_event *event, json_t *line);

/* Sends the lines that have been held for long enough, and the oldest if there are too many. */
void nd_walks_expire(struct nd_walks *walks, uint64_t now_ms);
