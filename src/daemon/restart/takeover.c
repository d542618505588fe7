#include "daemon/restart/takeover.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/un.h>

#include "daemon/addresses.h"
#include "daemon/daemon.h"
#include "resolver/zone.h"
#include "util/clock.h"
#include "util/log.h"

#define PATIENCE_S 5 /* with the old daemon, and then with the upstreams */
#define PROBE_MS 200
#define RETRY_MS 20
#define RETRY_FOR_MS 30000 /* the old daemon gives up on another newcomer well within this */

static void add_proof(struct nd_takeover *takeover, bool is_down, const uint8_t *payload,
                      size_t len)
{
    struct nd_proof proof = { 0 };
    if (len < 4 || (!is_down && nd_key_read(&proof.key, payload + 4, len - 4, 0) < 0) ||
        takeover->proof_count > ND_CONFIG_MAX_ZONES)
        return;
    proof.origin = nd_get32(payload);

    struct nd_proof *all = reallocarray(takeover->proofs, takeover->proof_count + 1, sizeof(proof));
    if (all) {
        all[takeover->proof_count++] = proof;
        takeover->proofs = all;
    }
}

static void read_cache(struct nd_takeover *takeover, const uint8_t *payload, size_t len)
{
    int ret = takeover->reader ? nd_snapshot_read(takeover->reader, payload, len) : 0;
    if (ret < 0) {
        nd_log("skipping the old daemon's cache: %s", nd_dump_error_text(ret));
        free(ND_MOVE(takeover->reader));
    }
}

static bool has_hung_up(int fd)
{
    return poll(&(struct pollfd){ .fd = fd }, 1, 0) > 0;
}

/* Returns false if the descriptor is not wanted. */
static bool take_fd(struct nd_daemon *daemon, uint8_t kind, int fd)
{
    struct nd_takeover *takeover = &daemon->takeover;

    if (kind == ND_LINK_CLIENT)
        nd_listen_adopt(daemon->listener, fd);
    else if (kind == ND_LINK_SOCKET && !takeover->offered)
        nd_sockets_inherit(&daemon->sockets, fd);
    else if (kind == ND_LINK_CONTROL && !takeover->offered && takeover->control_fd < 0)
        takeover->control_fd = fd;
    else if (kind == ND_LINK_STANDBY && takeover->standby_count < ND_MAX_STANDBYS &&
             !has_hung_up(fd))
        takeover->standbys[takeover->standby_count++] = fd;
    else
        return false;
    return true;
}

static void on_received(void *ctx, uint8_t kind, const uint8_t *payload, size_t len, int fd)
{
    struct nd_daemon *daemon = ctx;
    struct nd_takeover *takeover = &daemon->takeover;
    if (!takeover->offered)
        takeover->heard_ms = nd_now_ms();

    if (fd >= 0 && !take_fd(daemon, kind, fd))
        close(fd);
    if (kind == ND_LINK_PROOF || kind == ND_LINK_DOWN)
        add_proof(takeover, kind == ND_LINK_DOWN, payload, len);
    else if (kind == ND_LINK_CACHE)
        read_cache(takeover, payload, len);
    else if (kind == ND_LINK_OFFERED)
        takeover->offered = true;
}

static void on_closed(void *ctx);

static const struct nd_link_events link_events = { .received = on_received, .closed = on_closed };

/* The next older daemon takes the place of the one that went. If it has gone too, we are back. */
static void on_closed(void *ctx)
{
    struct nd_daemon *daemon = ctx;
    struct nd_takeover *takeover = &daemon->takeover;
    nd_link_free(ND_MOVE(takeover->link));
    free(ND_MOVE(takeover->reader));
    if (takeover->standby_count == 0)
        return;

    takeover->link = nd_link_new(&daemon->loop, takeover->standbys[0], &link_events, daemon);
    memmove(takeover->standbys, takeover->standbys + 1, --takeover->standby_count * sizeof(int));
    if (takeover->link && daemon->life.relieved)
        nd_link_send(takeover->link, ND_LINK_LEAVING, NULL, 0, -1);
}

static bool send_request(int fd, const struct nd_config *config)
{
    json_auto_t *request =
        json_pack("{ss si so}", ND_CONTROL_KEY_COMMAND, ND_HANDOVER_COMMAND, "version",
                  ND_HANDOVER_VERSION, "listen", nd_addresses_json(config));
    return json_dumpfd(request, fd, ND_CONTROL_JSON) == 0 && shutdown(fd, SHUT_WR) == 0;
}

/* Returns the link's descriptor, -EAGAIN if asking again could help, or else -ENOENT. */
static int request_link(const struct nd_config *config)
{
    struct sockaddr_un addr = { .sun_family = AF_UNIX };
    snprintf(addr.sun_path, sizeof(addr.sun_path), "%s", config->control_path);
    struct timeval patience = { .tv_sec = PATIENCE_S };

    ND_AUTO(nd_closep) int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience)) < 0 ||
        setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience)) < 0 ||
        connect(fd, (struct sockaddr *)&addr, sizeof(addr)) < 0)
        return -ENOENT;

    char line[ND_CONTROL_REQUEST_MAX];
    int link = -1;
    ssize_t len = send_request(fd, config) ? nd_receive_with_fd(fd, line, sizeof(line), &link) : -1;
    if (link >= 0)
        return link;

    bool cut_off = len == 0 || (len < 0 && errno != EAGAIN);
    json_auto_t *reply = json_loadb(line, ND_MAX(len, 0), 0, NULL);
    if (cut_off || json_is_true(json_object_get(reply, ND_HANDOVER_KEY_RETRY)))
        return -EAGAIN;

    const char *why = json_string_value(json_object_get(reply, ND_CONTROL_KEY_ERROR));
    nd_log("cannot take over from the daemon at %s: %s", config->control_path,
           why ? why : "it does not answer");
    return -ENOENT;
}

static bool was_down(const struct nd_takeover *takeover, uint32_t origin)
{
    for (size_t i = 0; i < takeover->proof_count; i++)
        if (takeover->proofs[i].origin == origin && !takeover->proofs[i].key.len)
            return true;
    return false;
}

/* A zone that is yet to show that it works, and with which question. */
struct doubt {
    const struct nd_zone *zone;
    const struct nd_key *key;
};

static void test(struct nd_daemon *daemon, const struct nd_proof *proof, bool probe,
                 struct doubt *doubt)
{
    if (!proof->key.len)
        return;
    const struct nd_zone *zone =
        nd_resolver_prove(daemon->resolver, &proof->key, proof->origin, probe, nd_now_ms());
    if (zone)
        *doubt = (struct doubt){ zone, &proof->key };
}

static struct doubt test_zones(struct nd_daemon *daemon, bool probe)
{
    const struct nd_takeover *takeover = &daemon->takeover;
    struct doubt doubt = { 0 };
    for (size_t i = 0; i < takeover->proof_count; i++)
        test(daemon, &takeover->proofs[i], probe, &doubt);

    /* Those need not fall in every zone that has dropped the old daemon's entries. */
    for (size_t i = 0; i < nd_resolver_zone_count(daemon->resolver); i++) {
        const struct nd_proof *disowned = &nd_resolver_zone(daemon->resolver, i)->disowned;
        if (disowned->key.len && !was_down(takeover, disowned->origin))
            test(daemon, disowned, probe, &doubt);
    }
    return doubt;
}

/* Returns as nd_takeover_prepare does, or -EAGAIN if the old daemon went or gave up on us. */
static int wait_until_ready(struct nd_daemon *daemon)
{
    struct nd_takeover *takeover = &daemon->takeover;

    for (uint64_t probe_ms = 0; takeover->link; uv_run(&daemon->loop, UV_RUN_ONCE)) {
        uint64_t now_ms = nd_now_ms();
        bool probe = takeover->offered && now_ms >= probe_ms;
        if (probe)
            probe_ms = now_ms + PROBE_MS;

        struct doubt doubt = takeover->offered ? test_zones(daemon, probe) : (struct doubt){ 0 };
        if (daemon->life.stopping_ms)
            return -ECANCELED;
        if (has_hung_up(nd_link_fd(takeover->link)))
            break;
        if (takeover->offered && !doubt.zone)
            return 1;

        if (now_ms > takeover->heard_ms + PATIENCE_S * UINT64_C(1000)) {
            if (doubt.zone)
                nd_log("not taking over: zone %s gets no answer from its upstreams for %s, but "
                       "does in the running daemon",
                       nd_name_text(doubt.zone->options.name.wire).s,
                       nd_name_text(doubt.key->question).s);
            else
                nd_log("not taking over: the running daemon has stopped answering");
            return -ETIMEDOUT;
        }
    }
    return -EAGAIN;
}

void nd_takeover_begin(struct nd_daemon *daemon, int link_fd)
{
    struct nd_takeover *takeover = &daemon->takeover;
    takeover->link = nd_link_new(&daemon->loop, link_fd, &link_events, daemon);
    takeover->reader = nd_dump_reader_new(daemon->resolver);
    takeover->heard_ms = nd_now_ms();
}

static int try_once(struct nd_daemon *daemon)
{
    int fd = request_link(daemon->config);
    if (fd < 0)
        return fd == -EAGAIN ? fd : 0;

    nd_takeover_begin(daemon, fd);
    return wait_until_ready(daemon);
}

/* A link that ends does not tell whether anyone still serves; only asking again does. The sockets
 * and entries that came are kept, for the case that nobody does. */
int nd_takeover_prepare(struct nd_daemon *daemon)
{
    uint64_t give_up_ms = nd_now_ms() + RETRY_FOR_MS;
    int ret = try_once(daemon);

    while (ret == -EAGAIN && nd_now_ms() < give_up_ms) {
        nd_takeover_end(&daemon->takeover);
        uv_sleep(RETRY_MS);
        uv_run(&daemon->loop, UV_RUN_NOWAIT);
        ret = daemon->life.stopping_ms ? -ECANCELED : try_once(daemon);
    }

    if (ret == -EAGAIN)
        nd_log("not taking over: the running daemon stays busy, or keeps hanging up");
    if (ret > 0)
        nd_log("taking over, with %zu entries", nd_cache_usage(daemon->cache).entries);
    return ret;
}

void nd_takeover_commit(struct nd_takeover *takeover)
{
    if (takeover->link)
        nd_link_send(takeover->link, ND_LINK_SERVING, NULL, 0, -1);
}

void nd_takeover_flushed(struct nd_takeover *takeover, const struct nd_selection *names)
{
    if (!takeover->link)
        return;

    struct nd_key key;
    nd_key_init(&key, names->name.wire, ND_TYPE_A, ND_CLASS_IN);
    uint8_t payload[1 + ND_QUERY_WRITE_MAX] = { names->with_subtree };
    size_t len = nd_query_write(&key, 0, false, payload + 1);
    nd_link_send(takeover->link, ND_LINK_FLUSH, payload, 1 + len, -1);
}

void nd_takeover_end(struct nd_takeover *takeover)
{
    nd_link_free(takeover->link);
    free(takeover->reader);
    free(takeover->proofs);
    for (size_t i = 0; i < takeover->standby_count; i++)
        close(takeover->standbys[i]);
    nd_closep(&takeover->control_fd);
    *takeover = (struct nd_takeover){ .control_fd = -1 };
}
