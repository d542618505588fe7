/* The state and helpers that the files of src/listen share. */
#pragma once

#include "listen/listen.h"
#include "listen/tcp.h"
#include "listen/udp.h"
#include "util/io.h"
#include "util/list.h"

/* A bound socket. */
struct nd_port {
    struct nd_io io;
    struct nd_listen *listener;
    struct nd_list link;
    uint64_t id; /* never reused, so a late reply cannot leave from another socket */
    union nd_addr addr;
    bool tcp, wildcard;
    uint32_t drops; /* the kernel's count of dropped packets, when it was last read */
};

struct nd_listen {
    uv_loop_t *loop;
    struct nd_stats *stats;
    nd_listen_query_fn *on_query;
    nd_listen_release_fn *release; /* set while paused */
    void *release_ctx;
    void *ctx;

    const struct nd_cidr *allowed;
    size_t allowed_count;

    /* See nd_listen_limit_udp. */
    uint16_t max_udp_size;
    const struct nd_cidr *trusted;
    size_t trusted_count;

    struct nd_list ports;
    uint64_t last_port_id;

    uv_idle_t flush;

    struct nd_tcp tcp;
    struct nd_udp udp;
};

/* Whether the access list allows a source. If it does not, the refusal is counted and logged. */
bool nd_listen_admit(struct nd_listen *listener, const union nd_addr *source);

/* The value of `max_udp_size` in struct nd_client. */
uint16_t nd_listen_max_udp_size(const struct nd_listen *listener, const union nd_addr *source);

/* The value of `remote` in struct nd_client, for a query from `source` to `asked`. */
bool nd_listen_is_remote(const union nd_addr *source, const union nd_addr *asked);

/* Arranges for nd_udp_flush and nd_tcp_flush to be called before the loop next sleeps. */
void nd_listen_flush_soon(struct nd_listen *listener);
