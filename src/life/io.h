/* What a daemon's life needs from the world around it: other daemons, the disk, and the sockets. */
#pragma once

#include "life/phase.h"
#include "resolver/resolver.h"
#include "util/macro.h"

/* A link joins an old daemon and a new one, and is known by its descriptor. It carries packets of
 * one kind byte, a payload and perhaps a descriptor. Any two releases must be able to hand over, so
 * a kind never changes its meaning, and one that is not known is ignored. */
enum nd_packet_kind {
    /* From the old daemon. */
    ND_PACKET_SOCKET = 'S',  /* a socket for DNS or HTTP */
    ND_PACKET_CONTROL = 'K', /* the control socket */
    ND_PACKET_WAIT = 'W',    /* do not serve until YIELDED comes */
    ND_PACKET_HEALTH = 'H',  /* what a zone knows of one of its servers; see offer.c */
    ND_PACKET_PROOF = 'P',   /* a zone's origin, and a query that it answered */
    ND_PACKET_DOWN = 'D',    /* the origin of a zone that does not work at this moment */
    ND_PACKET_CACHE = 'C',   /* a piece of a snapshot */
    ND_PACKET_OFFERED = 'O', /* that is all that is needed to serve */
    ND_PACKET_STANDBY = 'B', /* after SERVING, the link to a still older daemon; newest first */
    ND_PACKET_YIELDED = 'Y',

    /* From the new daemon. */
    ND_PACKET_SERVING = 'V', /* so stand by; or, with a payload, go on answering at your sockets */
    ND_PACKET_LEAVING = 'L', /* so serve again, as at the link's end */
    ND_PACKET_FLUSH = 'F',   /* 1 for a whole zone or else 0, and a query for the name */

    /* From either. */
    ND_PACKET_CLIENT = 'T',    /* a TCP client, between two queries */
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

/* The snapshot is written to a draft, which replaces it only when it is whole. Every daemon's draft
 * has the same name, so a new draft keeps an older daemon from finishing its own. */
enum nd_disk_job {
    ND_DISK_CREATE,
    ND_DISK_WRITE,
    ND_DISK_COMMIT, /* after writing the last bytes */
    ND_DISK_DISCARD,
    ND_DISK_ERASE, /* the snapshot as well as the draft */
};

enum {
    ND_SHARES_SOCKETS,
    ND_HAS_OWN_SOCKETS,
};

/* None of these may call back into the life. */
struct nd_life_io {
    void *ctx;
    ND_PRINTF(1) void (*log)(const char *format, ...);
    struct nd_moment (*moment)(void *ctx);

    /* Takes up the duties of the new phase. */
    void (*enter)(void *ctx, enum nd_phase from, enum nd_phase to);

    /* Asks a running daemon to hand over. Returns a link, -ENOENT if there is none to ask, or
     * -EAGAIN if it is busy. */
    int (*ask)(void *ctx);

    /* Gets ready to serve, and loads the snapshot unless it is taking over. Returns one of the two
     * values above, or a negative errno once logged. */
    int (*prepare)(void *ctx, bool taking_over);

    /* Gives up privileges, without which the daemon could not start over. Returns 0, or the same.
     */
    int (*confine)(void *ctx);

    /* Takes the descriptor of a packet. That of ND_PACKET_STANDBY becomes a link. */
    void (*adopt)(void *ctx, enum nd_packet_kind kind, int fd);
    void (*close)(void *ctx, int link_or_fd);

    /* Copies the packet. The backlog is the bytes that the other end could not yet be given. */
    void (*send)(void *ctx, int link, struct nd_packet packet);
    size_t (*backlog)(void *ctx, int link);

    /* Borrows the bytes until nd_life_disk_done. */
    void (*disk)(void *ctx, enum nd_disk_job job, const uint8_t *bytes, size_t len);

    /* Replaces the file of overrides, or removes it if len is 0. Borrows the bytes until
     * nd_override_store_disk_done. */
    void (*save_overrides)(void *ctx, const uint8_t *bytes, size_t len);

    /* Given the payload of ND_PACKET_HISTORY. May be NULL. */
    void (*take_history)(void *ctx, const uint8_t *piece, size_t len);
};

/* What the parts of a life work on. */
struct nd_life_context {
    struct nd_resolver *resolver;
    struct nd_cache *cache;
    const struct nd_stats *stats;
    struct nd_life_io io;
    uint64_t now_ms; /* set by each call from outside */
};

static inline void nd_life_send(const struct nd_life_context *cx, int link, uint8_t kind,
                                const uint8_t *payload, size_t len)
{
    cx->io.send(cx->io.ctx, link,
                (struct nd_packet){ .kind = kind, .payload = payload, .len = len });
}
