/* A c-ares channel with one socket to one server. c-ares opens and closes the socket, keeps the
 * outstanding queries, matches each reply to one of them, and times them out. */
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
struct nd_request {
    struct nd_list in_list; /* in the caller's list until it is sent, and then in the channel's */

    /* Only channel.c uses these fields. */
    struct nd_channel *channel;
    uint64_t sent_us;
    int status;  /* from c-ares */
    bool has_id; /* true once c-ares has written the query */
    uint16_t id;

    struct nd_exchange exchange;
    char tls_name[];
};

/* Called when a request ends. `result` is NULL if no reply came and no error either. It is called
 * from the loop, or from nd_channel_send, _flush, _expire or _abort, but never from inside c-ares.
 * It must not call the channel's functions. */
typedef void nd_channel_ended_fn(void *ctx, const struct nd_exchange *exchange,
                                 const struct nd_result *result);

/* State that all channels share. It must outlive them. */
struct nd_channel_shared {
    uv_loop_t *loop;
    struct nd_random random;
    struct nd_secret stand_in_secret;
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

/* Drops the pending requests without calling back. */
void nd_channel_free(struct nd_channel *channel);

/* A channel is spent once its socket has closed, has failed to open or has had a timeout. A spent
 * channel takes no more requests, though it may still get replies. */
bool nd_channel_is_spent(const struct nd_channel *channel);

/* Takes ownership of a request, which must come from malloc and be on no list, and ends it exactly
 * once. Keep far fewer than 65,536 requests pending, because random IDs are drawn until a free one
 * turns up. */
void nd_channel_send(struct nd_channel *channel, struct nd_request *request);

/* Writes the queries that nd_channel_send has queued to the socket. */
void nd_channel_flush(struct nd_channel *channel);

/* Ends the requests that have waited for ND_UPSTREAM_TIMEOUT_MS. */
void nd_channel_expire(struct nd_channel *channel);

/* Ends every request now. Over TCP or TLS a request ends with an error, and over UDP it ends like a
 * lost packet. */
void nd_channel_abort(struct nd_channel *channel);
