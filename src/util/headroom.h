/* The parsers of jansson, ldns and libconfuse crash or exit when an allocation fails. So each runs
 * only once the heap has shown that it has room: a block that was just freed can be had again. */
#pragma once

#include <stdbool.h>
#include <stdlib.h>

/* What to ask for before parsing a message or a request, and before text from a file. */
#define ND_HEADROOM_MESSAGE ((size_t)64 * 1024)
#define ND_HEADROOM_FILE ((size_t)512 * 1024)

static inline bool nd_has_headroom(size_t bytes)
{
    void *volatile block = malloc(bytes); /* or the compiler would assume success */
    bool found = block;
    free(block);
    return found;
}
