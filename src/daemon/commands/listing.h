/* Sends a long reply, such as that of `show`, a slice in each turn of the event loop, so that
 * queries are not held up. It pauses while the client is behind with reading. */
#pragma once

#include "control/control.h"

/* Embed this struct in your own, fill in the three functions, and call nd_listing_start. */
struct nd_listing {
    /* Does a little work, and returns whether there is more. */
    bool (*step)(struct nd_listing *listing);

    /* Returns the summary, which is the last line of the reply. */
    json_t *(*summarize)(struct nd_listing *listing);

    /* Frees the listing, once it is complete or its client has gone. */
    void (*release)(struct nd_listing *listing);

    struct nd_control_call *call;
    json_int_t shown;
    int error; /* of the first line that could not be sent; no step follows it */
    uv_idle_t idle;
};

void nd_listing_start(struct nd_listing *listing, uv_loop_t *loop, struct nd_control_call *call);

/* Sends a row, and takes ownership of it. A NULL line means that memory ran out, and fails the
 * listing. */
void nd_listing_send(struct nd_listing *listing, json_t *line);
