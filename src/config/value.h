/* Converts one value of a setting from and to the text that a flag or a file gives. */
#pragma once

#include "config/error.h"
#include "config/settings.h"

/* The setting's kind says which member of the union is valid. */
struct nd_value {
    struct nd_place at;
    union {
        uint64_t number; /* also seconds, bytes, and 0 or 1 for a switch */
        char *text;      /* freed by the value's owner; NULL if an optional value is "" */
        struct nd_cidr cidr;
        struct {
            union nd_addr addr;
            struct nd_name zone; /* the zone that a server is for; the root by default */
            char tls_name[ND_TLS_NAME_SIZE];
        };
    };
};

/* The three parsers return 0, -ENOMEM, or -EINVAL with config->error set. */
int nd_value_parse(const struct nd_setting *setting, const char *text, struct nd_place at,
                   struct nd_value *out, struct nd_config *config);
int nd_value_parse_zone(const char *text, struct nd_place at, struct nd_name *out,
                        struct nd_config *config);
int nd_value_parse_cidr(const char *text, struct nd_place at, struct nd_cidr *out,
                        struct nd_config *config);

/* Whether an optional value was given as "". */
bool nd_value_is_empty(const struct nd_setting *setting, const struct nd_value *value);

/* Returns text that nd_value_parse would read as this value. The value must not be empty. The
 * caller frees the text. Returns NULL if memory runs out. */
char *nd_value_text(const struct nd_setting *setting, const struct nd_value *value);
