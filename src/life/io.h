/* The interface between the life cycle (life.h) and the outside world: other daemons, the disk and
 * the sockets. src/daemon/restart implements it, and tests/life simulates it. */
#pragma once

#include "life/phase.h"
#include "resolver/resolver.h"
#include "util/macro.h"

/* A link is a connection between an old daemon and a new daemon, and is identified by its file
 * descriptor. Each packet on it has one byte for its kind, a payload, and optionally a descriptor.
 * Any two releases must be able to hand over to each other, so a kind never changes its meaning,
 * and a daemon ignores kinds that it does not know. */
enum nd_packet_kind {
    /* From the old daemon. */
    ND_PACKET_SOCKET = 'S',        /* a listening socket for DNS or HTTP */
    ND_PACKET_CONTROL = 'K',       /* the control socket */
    ND_PACKET_WAIT = 'W',          /* the new daemon must not serve until YIELDED comes */
    ND_PACKET_HEALTH = 'H',        /* the health of one server of a zone; see offer.c */
    ND_PACKET_TEST_QUESTION = 'P', /* a zone's first_server_hash, and a query that it answered */
    ND_PACKET_DOWN = 'D',          /* the first_server_hash of a zone that is not working now */
    ND_PACKET_CACHE = 'C',         /* a piece of a snapshot */
    ND_PACKET_OFFERED = 'O',       /* the new daemon now has all that it needs to serve */
    ND_PACKET_STANDBY = 'B',       /* after SERVING, a link to a still older daemon; newest first */
    ND_PACKET_YIELDED = 'Y',       /* the new daemon may now serve */

    /* From the new daemon. SERVING has a payload if the new daemon has its own sockets, in which
     * case the old daemon keeps answering instead of standing by. */
    ND_PACKET_SERVING = 'V', /* the new daemon is ready to serve */
    ND_PACKET_LEAVING = 'L', /* the old daemon should serve again, as if the link had closed */
    ND_PACKET_FLUSH = 'F',   /* a byte that is 1 for a whole zone, then a query for the name */

    /* From either daemon. */
    ND_PACKET_CLIENT = 'T',    /* a client's TCP connection, between two queries */
    ND_PACKET_OVERRIDES = 'X', /* all blocks and pins; see override_format.h */
    ND_PACKET_HISTORY = 'R',   /* a piece of the history, from a daemon that has stopped serving */
};

#define ND_PACKET_PAYLOAD_MAX ND_SNAPSHOT_PIECE_MAX
#define ND_NO_LINK (-1)

struct nd_packet {
    uint8_t kind;
    const uint8_t *payload;
    size_t len;
    bool has_fd;
    int fd;
};

/* The snapshot is written to a temporary file, which replaces the old snapshot only when it is
 * complete. Every daemon uses the same name for that file, so a daemon that starts a save prevents
 * any other daemon from committing an earlier save. */
enum nd_disk_job {
    ND_DISK_CREATE,
    ND_DISK_WRITE,
    ND_DISK_COMMIT, /* writes the last bytes, and renames the temporary file */
    ND_DISK_DISCARD,
    ND_DISK_ERASE, /* removes the snapshot as well as the temporary file */
};

/* Whether a new daemon serves on the old daemon's sockets. It needs its own sockets if it runs in
 * another network namespace. */
enum nd_socket_sharing {
    ND_SHARES_SOCKETS,
    ND_HAS_OWN_SOCKETS,
};

/* None of these callbacks may call an nd_life function before it returns. */
struct nd_life_io {
    void *ctx;
    ND_PRINTF(1) void (*log)(const char *format, ...);
    struct nd_moment (*moment)(void *ctx);

    /* Starts and pauses the daemon's activities to match nd_phase_tasks[to]. */
    void (*enter)(void *ctx, enum nd_phase from, enum nd_phase to);

    /* Asks a running daemon to hand over. Returns a link, -EAGAIN if that daemon is busy, or
     * -ENOENT if there is no daemon that will hand over. */
    int (*ask)(void *ctx);

    /* Opens what is needed to serve, and loads the snapshot unless `taking_over` is set. Returns an
     * enum nd_socket_sharing, or logs the failure and returns a negative errno. */
    int (*prepare)(void *ctx, bool taking_over);

    /* Drops the daemon's privileges. This is the last step before serving, because a takeover that
     * starts again needs them. Returns 0, or logs the failure and returns a negative errno. */
    int (*confine)(void *ctx);

    /* Takes ownership of the descriptor that came with a packet. The descriptor of an
     * ND_PACKET_STANDBY becomes a link. */
    void (*adopt)(void *ctx, enum nd_packet_kind kind, int fd);
    void (*close)(void *ctx, int link_or_fd);

    /* `send` copies the packet, and queues it if the link is full. `backlog` returns the number of
     * bytes in that queue. */
    void (*send)(void *ctx, int link, struct nd_packet packet);
    size_t (*backlog)(void *ctx, int link);

    /* Starts a job on the snapshot. Borrows the bytes until nd_life_disk_done is called. */
    void (*disk)(void *ctx, enum nd_disk_job job, const uint8_t *bytes, size_t len);

    /* Replaces the file of overrides, or removes it if len is 0. Borrows the bytes until
     * nd_override_store_disk_done is called. */
    void (*save_overrides)(void *ctx, const uint8_t *bytes, size_t len);

    /* Receives the payload of an ND_PACKET_HISTORY. May be NULL. */
    void (*take_history)(void *ctx, const uint8_t *piece, size_t len);
};

/* The state that all parts of the life cycle share. */
struct nd_life_context {
    struct nd_resolver *resolver;
    struct nd_cache *cache;
    const struct nd_stats *stats;
    struct nd_life_io io;
    uint64_t now_ms; /* set by each nd_life function that is given the time */
};

static inline void nd_life_send(const struct nd_life_context *cx, int link, uint8_t kind,
                                const uint8_t *payload, size_t len)
{
    cx->io.send(cx->io.ctx, link,
                (struct nd_packet){ .kind = kind, .payload = payload, .len = len });
}
