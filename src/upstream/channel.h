/* A c-ares channel with one socket to one server, and the hooks that let messages cross it
 * unchanged. c-ares opens and closes the socket, and ends each query: by its reply, by its timeout,
 * or with the socket. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <uv.h>

#include "upstream/tls.h"
#include "util/list.h"
#include "util/random.h"
#include "wire/route.h"

struct nd_channel;

/* An exchange under way. */
struct nd_errand {
    struct nd_list link; /* its holder's: first the caller, then the channel */

    /* For the channel alone. */
    struct nd_channel *channel;
    struct nd_errand *same_bucket;
    uint64_t sent_us;
    int status; /* from c-ares */
    uint16_t id;

    struct nd_exchange exchange;
    char tls_name[];
};

/* result is NULL if no reply came in time. Called from the loop, or from send, flush or expire, but
 * never from inside c-ares. It must not call the channel. */
typedef void nd_channel_ended_fn(void *ctx, const struct nd_exchange *exchange,
                                 const struct nd_result *result);

/* What all channels have in common. It outlives them. */
struct nd_channel_shared {
    uv_loop_t *loop;
    struct nd_random random;
    nd_channel_ended_fn *ended;
    struct nd_trust *trust;
};

/* Returns 0 or a negative errno. */
int nd_channel_shared_init(struct nd_channel_shared *shared, uv_loop_t *loop,
                           nd_channel_ended_fn *ended);
void nd_channel_shared_deinit(struct nd_channel_shared *shared);

/* The socket is opened by the first send. tls_name is borrowed, and empty for no TLS. Returns 0 or
 * -ENOMEM. */
int nd_channel_new(struct nd_channel_shared *shared, const union nd_addr *server, bool tcp,
                   const char *tls_name, void *ctx, struct nd_channel **out);

/* Drops what is pending, in silence. */
void nd_channel_free(struct nd_channel *channel);

/* Whether its socket has closed, failed to open or had a timeout. It then takes no more errands. */
bool nd_channel_is_spent(const struct nd_channel *channel);

/* Takes over an errand from malloc, which is on no list, and ends it exactly once. Keep well under
 * 65,536 pending: IDs are drawn until a free one turns up. */
void nd_channel_send(struct nd_channel *channel, struct nd_errand *errand);

/* Puts what was sent on the wire. */
void nd_channel_flush(struct nd_channel *channel);

/* Ends the errands that have waited for ND_UPSTREAM_TIMEOUT_MS. */
void nd_channel_expire(struct nd_channel *channel);
