/* Translates a CoreDNS Corefile into a neardns.conf for the DaemonSet. It does no I/O and reads no
 * environment variable. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "util/macro.h"

/* The largest ConfigMap that Kubernetes allows. */
#define ND_IMPORT_MAX_BYTES (1 << 20)

struct nd_import_message {
    struct nd_import_message *next;
    unsigned line;    /* 0 for the input as a whole */
    const char *text; /* one line of printable ASCII */
};

enum nd_import_form {
    ND_IMPORT_WHOLE,
    ND_IMPORT_FOR_HELM, /* without the settings that the chart makes from its own values */
};

/* The result of an import. It owns all the memory that it points to. */
struct nd_import {
    enum nd_import_form form;
    const char *conf; /* NULL if the import failed; `leftovers` then has the reason */

    /* Both lists are sorted by line. Their messages also appear as comments in `conf`. */
    struct nd_import_message *leftovers; /* what was not translated, and what to do about it */
    struct nd_import_message *notes;     /* what needs no setting, and what was assumed */

    /* The Corefile was a quoted string in a manifest, so line numbers count from the start of that
     * string, and not from the start of the input. */
    bool was_quoted;

    struct nd_import_memory *memory;
};

/* Translates a Corefile, or YAML or JSON that holds one. Returns 0, -EINVAL or -ENOMEM. The caller
 * must call nd_import_deinit on *out, even after a failure. */
ND_MUST_CHECK int nd_import_corefile(const char *input, size_t len, enum nd_import_form form,
                                     struct nd_import *out);

void nd_import_deinit(struct nd_import *import);
