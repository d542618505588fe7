/* Compares the two outcomes of a lookup. README.md gives the reason for each excuse. */
#pragma once

#include "stub.h"

enum verdict {
    VERDICT_NO_WORSE,

    VERDICT_LUCK,
    VERDICT_OVERLOAD,
    VERDICT_OUTAGE,
    VERDICT_TIME,
    VERDICT_FAILURE_HELD,
    VERDICT_TLS_FULL,
    VERDICT_AS_TYPED,
    VERDICT_CHANGED,

    VERDICT_LOST, /* this and those after it are violations */
    VERDICT_WRONG_HOST,
    VERDICTS,
};

extern const char *const verdict_names[VERDICTS];

/* Returns the name of the host that the user meant, or NAME_NONE. */
int judge_right_host(const struct world *world, const struct lookup *lookup);

/* `overloaded` says that a server's rate limit changed the outcome of a lookup in the control
 * too. */
enum verdict judge_lookup(const struct world *world, const struct lookup *lookup,
                          const struct outcome *control, const struct outcome *cached,
                          bool overloaded);
