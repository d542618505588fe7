/* Loads the daemon's settings from its flags, neardns.conf, and the files that those settings name.
 * This code prints nothing and never exits. libconfuse's lexer is global, so only one thread may
 * load at a time. */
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
    bool usage; /* true if the command line is wrong (exit status 2), false if a file is (1) */
    char text[ND_CONFIG_MESSAGE_BYTES]; /* one line, without the program's name or a newline */
};

struct nd_values {
    struct nd_value *items;
    size_t count;
};

/* The result of a load. It owns all the memory that it points to. After --help or --version, only
 * `action` is set. */
struct nd_config {
    enum nd_config_action action;
    unsigned extra_owners; /* see nd_config_hold */
    bool control_is_default, user_is_default;
    bool kernel_cache, uses_tls;

    union nd_addr *listen;
    size_t listen_count; /* at least 1 */

    struct nd_cidr allow[ND_CONFIG_MAX_ALLOW];
    size_t allow_count; /* at least 1 */

    /* max_udp_size applies in full only to clients in private_ranges, which are the default ranges
     * of `allow`. Any other source address could be forged, and gets smaller replies. */
    uint16_t max_udp_size;
    struct nd_cidr private_ranges[ND_CONFIG_MAX_ALLOW];
    size_t private_range_count;

    size_t cache_bytes;
    const char *control_path;
    const char *user;
    const char *state_dir; /* or NULL */
    union nd_addr http;    /* AF_UNSPEC if the HTTP server is off */

    size_t history_bytes;  /* 0 if the history is off */
    const char *query_log; /* a path, "-" for standard output, or NULL */
    struct nd_log_filter query_log_filter;

    /* NULL to trust the system's authorities. Loading watches this file but does not read it. */
    const char *tls_ca_file;

    /* The root is first, and each zone comes after the zones that enclose it. */
    struct nd_zone_options *zones;
    size_t zone_count;

    struct nd_records records;

    /* The daemon reloads when one of these files changes. The files need not exist. */
    char **files;
    size_t file_count;
    uint64_t stamp; /* what nd_config_stamp gave for the files just before they were read */

    /* The values that each source gave. If a source has an error at the next reload, its values are
     * copied from here. */
    struct nd_scopes *settings; /* the flags, neardns.conf and conf.d; shared between reloads */
    struct nd_values servers;   /* from the kube-dns ConfigMap and resolv.conf */
    bool use_vc;                /* resolv.conf has "options use-vc" */
    size_t hosts_offsets[ND_CONFIG_MAX_HOSTS + 1]; /* where each file's rows start in `records` */

    /* No setting and no ConfigMap names servers for the root, so resolv.conf is read. cluster-dns
     * may still take the place of its servers. */
    bool follows_resolv_conf;

    struct nd_config_error error; /* the message of the latest step of loading that failed */

    /* The first error in resolv.conf, a hosts file or the kube-dns ConfigMap, or an empty string.
     * Such an error does not fail the load, and is also in `warnings`. */
    char source_error[ND_CONFIG_MESSAGE_BYTES];

    /* Lines for the log, without a newline. A warning's kind is its format string, and only the
     * first few warnings of each kind are kept. */
    char *warnings[ND_CONFIG_MAX_WARNINGS];
    const char *warning_kinds[ND_CONFIG_MAX_WARNINGS];
    size_t warning_count;
};

/* Reads the command line and the files afresh, without changing argv. An error in resolv.conf, a
 * hosts file or the kube-dns ConfigMap is only a warning. Returns 0, or a negative errno with
 * *error filled in. */
ND_MUST_CHECK int nd_config_load(int argc, char *const argv[], struct nd_config **out,
                                 struct nd_config_error *error);

/* Like nd_config_load, but if resolv.conf, a hosts file or the ConfigMap cannot be read, it keeps
 * the values that it has in `old`. After any failure but -ENOMEM, *out is still set. The caller may
 * then only pass it to nd_config_follow, and free it. */
ND_MUST_CHECK int nd_config_reload(int argc, char *const argv[], const struct nd_config *old,
                                   struct nd_config **out, struct nd_config_error *error);

/* For use after a reload was refused. Keeps the values of the flags and settings files in `old`,
 * and reads resolv.conf, the hosts files and the ConfigMap afresh. The result also watches the
 * files of `refused`, so that correcting the error starts another reload. Returns NULL on
 * failure. */
struct nd_config *nd_config_follow(const struct nd_config *old, struct nd_config *refused);

/* Returns a hash that changes whenever one of config->files changes. */
uint64_t nd_config_stamp(const struct nd_config *config);

/* Adds an owner. The config is freed when every owner has called nd_config_free. Not
 * thread-safe. */
struct nd_config *nd_config_hold(struct nd_config *config);

/* Accepts NULL. */
void nd_config_free(struct nd_config *config);

static inline void nd_config_freep(struct nd_config **config)
{
    nd_config_free(*config);
}

/* Writes the text of --help. */
void nd_config_help(FILE *stream);
