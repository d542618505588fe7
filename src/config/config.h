/* The daemon's settings, from its flags, neardns.conf and resolv.conf. Prints nothing and never
 * exits. libconfuse's lexer is global, so load on one thread at a time. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>

#include "config/log_filter.h"
#include "util/addr.h"
#include "util/macro.h"
#include "wire/records.h"
#include "wire/route.h"

#define ND_CONFIG_MAX_LISTEN 64
#define ND_CONFIG_MAX_ALLOW 1024
#define ND_CONFIG_MAX_HOSTS 16
#define ND_CONFIG_MAX_WARNINGS 256
#define ND_CONFIG_MAX_ZONES 1000 /* besides the root */
#define ND_CONFIG_MAX_FILE_BYTES (1 << 20)
#define ND_CONFIG_MAX_HOSTS_BYTES (64 << 20)
#define ND_CONFIG_MESSAGE_BYTES 512

enum nd_config_action {
    ND_CONFIG_RUN,
    ND_CONFIG_CHECK,
    ND_CONFIG_HELP,
    ND_CONFIG_VERSION,
};

struct nd_config_error {
    bool usage; /* the command line is at fault (exit 2), and not a file (exit 1) */
    char text[ND_CONFIG_MESSAGE_BYTES]; /* one line, without the program's name or a newline */
};

struct nd_values {
    struct nd_value *items;
    size_t count;
};

/* Owns all that it points to. For help and version, only the action is set. */
struct nd_config {
    enum nd_config_action action;
    unsigned extra_owners; /* see nd_config_hold */
    bool control_is_default, user_is_default;
    bool kernel_cache, uses_tls;

    union nd_addr *listen;
    size_t listen_count; /* at least 1 */

    struct nd_cidr allow[ND_CONFIG_MAX_ALLOW];
    size_t allow_count; /* at least 1 */

    /* Only sources in the default `allow` ranges, which are private, get all of max_udp_size. */
    uint16_t max_udp_size;
    struct nd_cidr private_ranges[ND_CONFIG_MAX_ALLOW];
    size_t private_range_count;

    size_t cache_bytes;
    const char *control_path;
    const char *user;
    const char *state_dir; /* or NULL */
    union nd_addr http;    /* off if its family is AF_UNSPEC */

    size_t history_bytes;  /* 0 if the history is off */
    const char *query_log; /* a path, "-" for standard output, or NULL */
    struct nd_log_filter query_log_filter;

    const char *tls_ca_file; /* NULL for the system's authorities; watched, but not read */

    /* The root is first, and each zone comes after those that enclose it. */
    struct nd_zone_options *zones;
    size_t zone_count;

    struct nd_records records;

    /* A change to one of these calls for a reload. They need not exist. */
    char **files;
    size_t file_count;
    uint64_t stamp; /* nd_config_stamp, with each file as it was just before it was read */

    /* What each source last gave. A reload falls back on it for a source that has an error. */
    struct nd_scopes *settings; /* the flags, neardns.conf and conf.d; shared between reloads */
    struct nd_values servers;   /* the kube-dns ConfigMap and resolv.conf */
    bool use_vc;                /* resolv.conf */
    size_t hosts_offsets[ND_CONFIG_MAX_HOSTS + 1]; /* where each file's rows start in `records` */

    bool follows_resolv_conf; /* nothing else gives the root servers, unless cluster-dns does */

    struct nd_config_error error; /* what the last step of loading that failed had to say */

    /* The first error in a file that others write, or empty. It is among the warnings too. */
    char source_error[ND_CONFIG_MESSAGE_BYTES];

    /* Lines for the log, without a newline. Each kind is cut short after a few. */
    char *warnings[ND_CONFIG_MAX_WARNINGS];
    const char *warning_kinds[ND_CONFIG_MAX_WARNINGS];
    size_t warning_count;
};

/* Reads the command line and the files, afresh on each call. Leaves argv as it is. An error in
 * resolv.conf, a hosts file or the kube-dns ConfigMap is only a warning. Returns 0, or a negative
 * errno with *error filled in. */
ND_MUST_CHECK int nd_config_load(int argc, char *const argv[], struct nd_config **out,
                                 struct nd_config_error *error);

/* The same, but those files keep the values that they have in `old` if they cannot be read. After
 * any failure but -ENOMEM, *out is still set, and is good only for nd_config_follow. */
ND_MUST_CHECK int nd_config_reload(int argc, char *const argv[], const struct nd_config *old,
                                   struct nd_config **out, struct nd_config_error *error);

/* Keeps the flags and settings files of `old`, and reads the files that those name afresh. The
 * result also watches the files of `refused`, since mending one of them calls for a reload.
 * Returns NULL on failure. */
struct nd_config *nd_config_follow(const struct nd_config *old, struct nd_config *refused);

/* Changes when any of config->files does. */
uint64_t nd_config_stamp(const struct nd_config *config);

/* Makes it take one more nd_config_free to free the settings. Not thread-safe. */
struct nd_config *nd_config_hold(struct nd_config *config);

/* Accepts NULL. */
void nd_config_free(struct nd_config *config);

static inline void nd_config_freep(struct nd_config **config)
{
    nd_config_free(*config);
}

/* Writes the text of --help. */
void nd_config_help(FILE *stream);
