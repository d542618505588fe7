/* The UDP and TCP sockets on which clients reach the daemon. This module receives queries, sends
 * replies, and refuses sources that the access list does not allow. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <uv.h>

#include "stats/stats.h"
#include "util/addr.h"
#include "wire/route.h"

struct nd_listen;

/* Called for each message from an allowed source. The arguments are borrowed. Return true if the
 * message gets a reply, and then call nd_listen_reply exactly once, now or later. */
typedef bool nd_listen_query_fn(void *ctx, const struct nd_client *client, const uint8_t *msg,
                                size_t len);

/* Returns 0 or -ENOMEM. No source is allowed yet. */
int nd_listen_new(uv_loop_t *loop, struct nd_stats *stats, nd_listen_query_fn *on_query, void *ctx,
                  struct nd_listen **out);

/* Closes every socket. The memory is freed when the loop next runs. Accepts NULL. */
void nd_listen_free(struct nd_listen *listener);

/* Sets the access list, which is borrowed until the next call. */
void nd_listen_allow(struct nd_listen *listener, const struct nd_cidr *ranges, size_t count);

/* Limits UDP replies to max_bytes, which must be at least 512. A source outside `trusted` gets at
 * most ND_UDP_MAX, because its address could be forged to aim large replies at a victim. The list
 * is borrowed until the next call. */
void nd_listen_limit_udp(struct nd_listen *listener, uint16_t max_bytes,
                         const struct nd_cidr *trusted, size_t count);

/* Opens a SOCK_DGRAM or SOCK_STREAM socket and binds it to an address, even one that the host does
 * not have yet. Returns the descriptor or a negative errno. */
int nd_listen_open(const union nd_addr *addr, int type);

/* Serves a socket from nd_listen_open, and takes ownership of it even on failure. Returns 0 or a
 * negative errno. */
int nd_listen_add(struct nd_listen *listener, int fd);

/* Stops serving an address. TCP connections that were accepted there stay open. */
void nd_listen_remove(struct nd_listen *listener, const union nd_addr *addr);

/* Called with a TCP connection that is between two queries, so that it can be passed to another
 * process. The descriptor is borrowed, and is closed after the call. */
typedef void nd_listen_release_fn(void *ctx, int fd);

/* Stops reading new queries, but leaves the sockets open and still sends replies. Each TCP
 * connection is passed to `release` once all its queries have been answered. */
void nd_listen_pause(struct nd_listen *listener, nd_listen_release_fn *release, void *ctx);
void nd_listen_resume(struct nd_listen *listener);

/* Serves a TCP connection that another process has released. Takes ownership of fd. */
void nd_listen_adopt(struct nd_listen *listener, int fd);

/* Gives the address and port to which a UDP query was sent. Returns false if its socket has since
 * been closed. */
bool nd_listen_address_asked(const struct nd_listen *listener, const struct nd_client *client,
                             union nd_addr *out);

/* Brings socket_drops and socket_queue_bytes up to date. */
void nd_listen_measure(struct nd_listen *listener);

/* Copies a reply, to be sent before the loop next sleeps. Never calls back. */
void nd_listen_reply(struct nd_listen *listener, const struct nd_client *client, const uint8_t *msg,
                     size_t len);
