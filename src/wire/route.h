/* Where messages come from and go to: the words that the core shares with the edges. */
#pragma once

#include <errno.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "util/addr.h"
#include "wire/name.h"
#include "wire/query.h"

/* Who asked, and the way back. A plain value, which may outlive its socket. */
struct nd_client {
    uint64_t received_us; /* when the query was read, on the clock of util/clock.h */
    uint32_t queued_us;   /* how long it had waited in a UDP socket */
    union nd_addr addr;
    bool tcp;

    /* The client does not share our loopback: its source is neither a loopback address nor the
     * address that it asked. */
    bool remote;

    bool is_probe; /* from neardns-node, so it is not counted as traffic */

    /* The largest UDP reply that it gets, whatever it offers: 512 or more, or 0 for ND_UDP_MAX. */
    uint16_t max_udp_size;

    /* For the listener alone. */
    union {
        struct in_pktinfo in;
        struct in6_pktinfo in6;
    } asked_at;
    uint64_t socket_id;
};

/* The most connections that the resolver uses to one server, over all zones. */
#define ND_CONNECTIONS_MAX 9

/* One query to one server. A plain value, which comes back with the result. */
struct nd_exchange {
    union nd_addr server;
    const char *tls_name; /* or NULL; borrowed only while it is being sent */
    bool tcp;
    bool plain; /* without EDNS */

    /* Over TCP and TLS, which of the server's connections to use. It is opened if need be. */
    uint8_t connection;

    /* Send from a new socket, which a load balancer may lead to another server. A connection that
     * is replaced stays open for the replies that it still owes, until three more have been. */
    bool renew;

    uint32_t zone_id; /* the zone whose share of sockets and memory this uses */

    /* For the resolver alone. */
    bool is_probe;
    uint32_t serial, pipeline, position;

    struct nd_key key;
};

/* Why a TLS server was not accepted. */
enum {
    ND_ETLS_UNTRUSTED = EKEYREJECTED,
    ND_ETLS_NAME = ENOKEY,
    ND_ETLS_DATE = EKEYEXPIRED,
    ND_ETLS_HANDSHAKE = EPROTO,
};

/* How an exchange ended. One that just gets no reply has no result. */
struct nd_result {
    /* 0: msg is a reply from the right address with the right ID, and has the right question or,
     *    if its rcode is an error or TC is set, perhaps none. Nothing else of it is checked.
     * -EAGAIN: the server closed a connection on which it had given replies; ask again.
     * -ENOBUFS: we lacked memory, a slot or a working socket, which says nothing of the server.
     * Any other negative errno: the server refused, reset the connection, or cannot be reached. */
    int error;
    const uint8_t *msg;
    size_t len;
    uint32_t elapsed_us;
};

#define ND_ZONE_MAX_SERVERS 8
#define ND_TLS_NAME_SIZE 254

/* Where the names under a suffix are resolved, and within which limits. */
struct nd_zone_options {
    struct nd_name name;
    union nd_addr servers[ND_ZONE_MAX_SERVERS]; /* in order of preference */
    size_t server_count;                        /* may be 0 */
    bool tcp;
    char tls_names[ND_ZONE_MAX_SERVERS][ND_TLS_NAME_SIZE]; /* for all, and then with tcp; or none */
    bool clears_ad, filters_aaaa;
    bool keeps_order;       /* of addresses, instead of rotating them */
    bool is_cluster_domain; /* of Kubernetes, which ends the suffixes in its pods' search lists */
    uint32_t max_ttl_s, max_negative_ttl_s; /* at most ND_TTL_MAX_S */
    uint32_t min_ttl_s;                     /* at most max_ttl_s */
    uint32_t max_stale_s;
    uint32_t max_pending;  /* fetches */
    uint32_t refresh_rate; /* a second; 0 turns refresh-ahead off */
};

#define ND_TTL_MAX_S 3600
