/* A long answer that is made a slice in each turn of the loop, and no faster than it is read. */
#pragma once

#include "control/control.h"

/* Embed it, fill in the three functions, and call nd_listing_start. */
struct nd_listing {
    /* Does a little work, and returns whether there is more. */
    bool (*step)(struct nd_listing *listing);

    /* Returns the last line. */
    json_t *(*summarize)(struct nd_listing *listing);

    /* Frees the listing, once it is complete or its client has gone. */
    void (*release)(struct nd_listing *listing);

    struct nd_control_call *call;
    json_int_t shown;
    int error; /* of the first line that could not be sent; no step follows it */
    uv_idle_t idle;
};

void nd_listing_start(struct nd_listing *listing, uv_loop_t *loop, struct nd_control_call *call);

/* Takes the line, which may be NULL for want of memory. */
void nd_listing_send(struct nd_listing *listing, json_t *line);
