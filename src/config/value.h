/* One value of a setting, read from the text that a flag or a file gives. */
#pragma once

#include "config/error.h"
#include "config/settings.h"

/* The setting's kind says which member holds. */
struct nd_value {
    struct nd_place at;
    union {
        uint64_t number; /* also seconds, bytes, and 0 or 1 for a switch */
        char *text;      /* the holder frees it; NULL if an optional one is empty */
        struct nd_cidr cidr;
        struct {
            union nd_addr addr;
            struct nd_name zone; /* that a server is for; the root unless one was named */
            char tls_name[ND_TLS_NAME_SIZE];
        };
    };
};

/* All return 0, -ENOMEM, or -EINVAL with config->error set. */
int nd_value_parse(const struct nd_setting *setting, const char *text, struct nd_place at,
                   struct nd_value *out, struct nd_config *config);
int nd_value_parse_zone(const char *text, struct nd_place at, struct nd_name *out,
                        struct nd_config *config);
int nd_value_parse_cidr(const char *text, struct nd_place at, struct nd_cidr *out,
                        struct nd_config *config);

/* Whether an optional value was given as "". */
bool nd_value_is_empty(const struct nd_setting *setting, const struct nd_value *value);

/* Text that nd_value_parse reads as this value, which is not empty. The caller frees it. Returns
 * NULL without memory. */
char *nd_value_text(const struct nd_setting *setting, const struct nd_value *value);
