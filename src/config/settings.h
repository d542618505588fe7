/* The table of all settings. The grammar of neardns.conf, the flags and --help are made from it. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define ND_CONFIG_DEFAULT_FILE ND_CONFIG_DIR "/neardns.conf"

enum nd_setting_id {
    ND_SET_LISTEN,
    ND_SET_ALLOW,
    ND_SET_MAX_UDP_SIZE,
    ND_SET_RESOLV_CONF,
    ND_SET_FORWARD,
    ND_SET_KUBE_DNS_DIR,
    ND_SET_CLUSTER_DNS,
    ND_SET_TLS_CA_FILE,
    ND_SET_HOSTS,
    ND_SET_RECORD,
    ND_SET_LOCAL_ZONE,
    ND_SET_CACHE_SIZE,
    ND_SET_KERNEL_CACHE,
    ND_SET_HISTORY_SIZE,
    ND_SET_QUERY_LOG,
    ND_SET_QUERY_LOG_FILTER,
    ND_SET_CONTROL,
    ND_SET_HTTP,
    ND_SET_STATE_DIR,
    ND_SET_USER,

    /* The settings from here on may also be given in a zone section. */
    ND_SET_FIRST_PER_ZONE,
    ND_SET_UPSTREAM = ND_SET_FIRST_PER_ZONE,
    ND_SET_TCP,
    ND_SET_TRUST_AD,
    ND_SET_KUBERNETES,
    ND_SET_FILTER_AAAA,
    ND_SET_ROTATE,
    ND_SET_MIN_TTL,
    ND_SET_MAX_TTL,
    ND_SET_MAX_NEGATIVE_TTL,
    ND_SET_MAX_STALE,
    ND_SET_MAX_PENDING,
    ND_SET_REFRESH_RATE,
    ND_SETTING_COUNT,
};

enum nd_kind {
    ND_KIND_ADDRESS,
    ND_KIND_ENDPOINT, /* an address that must have a port, or nothing */
    ND_KIND_SERVER,   /* an address, or tls://ADDR#NAME */
    ND_KIND_CIDR,
    ND_KIND_ZONE,
    ND_KIND_FORWARD,

    /* These kinds are stored as numbers. */
    ND_KIND_SWITCH,
    ND_KIND_AUTO, /* "auto" is stored as 1, and "off" as 0 */
    ND_KIND_NUMBER,
    ND_KIND_DURATION,
    ND_KIND_SIZE,

    /* The kinds from here on are stored as text. */
    ND_KIND_PATH,
    ND_KIND_USER,
    ND_KIND_RECORD,
    ND_KIND_TERM, /* a term of query-log-filter */
};

static inline bool nd_kind_is_number(enum nd_kind kind)
{
    return kind >= ND_KIND_SWITCH && kind < ND_KIND_PATH;
}

struct nd_setting {
    const char *name;
    enum nd_kind kind;
    bool zero_is_off; /* 0 is allowed, although it is below min */

    /* The daemon may replace the default, but not a value that was given. For example, resolv.conf
     * can overrule the default of `tcp`, and the default `user` may not exist. */
    bool default_gives_way;

    size_t list_max; /* 0 if it takes a single value */

    /* The range of a number, of seconds or of bytes. For text, `max` is the longest length, and 0
     * stands for the limit of a path. */
    uint64_t min, max;

    const char *default_text; /* as a user would write it, or NULL; spaces separate values */
    const char *help;
};

extern const struct nd_setting nd_settings[ND_SETTING_COUNT];

/* Finds a setting by name, in any letter case. Returns an nd_setting_id or -ENOENT. */
int nd_setting_find(const char *name);
