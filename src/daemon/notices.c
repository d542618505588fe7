#include "daemon/notices.h"

#include <errno.h>
#include <string.h>

#include "daemon/restart/sockets.h"
#include "util/log.h"
#include "wire/text.h"

struct nd_error_text nd_server_error_text(int error)
{
    static const struct {
        int error;
        const char *text;
    } special_cases[] = {
        { -ETIMEDOUT, "no reply, even to probes" },
        { -EBADMSG, "malformed reply" },
        { -ENODATA, "an empty reply, with neither authority nor recursion" },
        { -ND_ETLS_UNTRUSTED, "its certificate is not trusted" },
        { -ND_ETLS_NAME, "its certificate is for another name" },
        { -ND_ETLS_DATE, "its certificate has expired, or is not yet valid" },
        { -ND_ETLS_HANDSHAKE, "the TLS handshake failed" },
    };

    struct nd_error_text text;
    snprintf(text.s, sizeof(text.s), "%s", error < 0 ? strerror(-error) : nd_rcode_text(error).s);
    for (size_t i = 0; i < ND_LEN(special_cases); i++)
        if (special_cases[i].error == error)
            snprintf(text.s, sizeof(text.s), "%s", special_cases[i].text);
    return text;
}

void nd_notice_log(const struct nd_notice *notice)
{
    const uint8_t *zone = notice->zone;
    const union nd_addr *addr = notice->addr;

    switch (notice->kind) {
    case ND_NOTICE_SERVER_DOWN:
        ND_LOG_LIMITED("upstream %s of zone %s is down: %s", nd_addr_text(addr).s,
                       nd_name_text(zone).s, nd_server_error_text(notice->error).s);
        break;
    case ND_NOTICE_SERVER_UP:
        ND_LOG_LIMITED("upstream %s of zone %s has recovered", nd_addr_text(addr).s,
                       nd_name_text(zone).s);
        break;
    case ND_NOTICE_SERVER_LOOPS:
        ND_LOG_LIMITED("forwarding loop: upstream %s of zone %s sends queries back to this daemon, "
                       "so it resolves only the names that it knows itself",
                       nd_addr_text(addr).s, nd_name_text(zone).s);
        break;
    case ND_NOTICE_SERVER_FAILED_QUERY:
        ND_LOG_LIMITED("upstream %s failed a query for %s: %s", nd_addr_text(addr).s,
                       nd_name_text(notice->key->question).s,
                       nd_server_error_text(notice->error).s);
        break;
    case ND_NOTICE_ZONE_FULL:
        ND_LOG_LIMITED("zone %s is full: further misses get stale data or REFUSED (max-pending)",
                       nd_name_text(zone).s);
        break;
    case ND_NOTICE_CLIENT_OVER_SHARE:
        ND_LOG_LIMITED("client %s is over its share of zone %s: its further misses get stale data "
                       "or REFUSED (max-pending)",
                       nd_addr_host_text(addr).s, nd_name_text(zone).s);
        break;
    case ND_NOTICE_BLOCK_ENDED:
        nd_log("unblocked %s, because its time is up", nd_name_text(zone).s);
        break;
    case ND_NOTICE_PIN_ENDED:
        nd_log("unpinned %s, because its time is up", nd_name_text(zone).s);
        break;
    }
}

static bool has_warning(const struct nd_config *config, const char *warning)
{
    for (size_t i = 0; config && i < config->warning_count; i++)
        if (strcmp(config->warnings[i], warning) == 0)
            return true;
    return false;
}

static void log_upstreams(const struct nd_zone_options *zone, const struct nd_zone_options *old)
{
    bool changed = !old || old->server_count != zone->server_count;
    char list[ND_ZONE_MAX_SERVERS * (sizeof(struct nd_addr_text) + 2)], *end = list;

    for (size_t i = 0; i < zone->server_count; i++) {
        changed = changed || !nd_addr_equal(&zone->servers[i], &old->servers[i]);
        end = stpcpy(stpcpy(end, i ? ", " : ""), nd_addr_text(&zone->servers[i]).s);
    }
    if (changed && zone->server_count)
        nd_log("forwarding to %s%s", list, zone->tls_names[0][0] ? ", over TLS" : "");
}

void nd_notice_log_changes(const struct nd_config *config, const struct nd_config *old)
{
    for (size_t i = 0; i < config->warning_count; i++)
        if (!has_warning(old, config->warnings[i]))
            nd_log("%s", config->warnings[i]);

    log_upstreams(&config->zones[0], old ? &old->zones[0] : NULL);

    for (size_t i = 0; i < config->listen_count; i++) {
        const union nd_addr *addr = &config->listen[i];
        if (nd_listens_at(old, addr))
            continue;
        bool present = nd_addr_is_wildcard(addr) || nd_addr_is_local(addr);
        nd_log("listening on %s%s", nd_addr_text(addr).s,
               present ? "" : ", once this host has that address");
    }

    if (old && strcmp(config->control_path, old->control_path) != 0)
        nd_log("control: the new path takes effect at the next start");
    if (old && strcmp(config->user, old->user) != 0)
        nd_log("user: the new user takes effect at the next start");
}
