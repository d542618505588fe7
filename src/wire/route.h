/* The types that the core shares with the modules that do I/O: a client, an exchange with a server
 * and its result, and a zone's options. */
#pragma once

#include <errno.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "util/addr.h"
#include "wire/name.h"
#include "wire/query.h"

/* The client that sent a query, and how to reply to it. The struct can be copied freely, and may
 * outlive the socket. */
struct nd_client {
    uint64_t received_us; /* when the query was read, on the clock of util/clock.h */
    uint32_t queued_us;   /* how long it had waited in a UDP socket */
    union nd_addr addr;
    bool tcp;

    /* The client is on another host or in another network namespace: its source is neither a
     * loopback address nor the address that it queried. */
    bool remote;

    bool is_probe; /* the query is neardns-node's probe, which is not counted as traffic */

    /* The largest UDP reply that the client gets, whatever size it offers. This is at least 512, or
     * 0, which means ND_UDP_MAX. */
    uint16_t max_udp_size;

    /* Only src/listen uses these fields. */
    union {
        struct in_pktinfo in;
        struct in6_pktinfo in6;
    } asked_at;
    uint64_t socket_id;
};

/* The most connections that the resolver uses to one server, over all zones. */
#define ND_CONNECTIONS_MAX 9

/* One query to one server. The struct is copied when it is sent, and the copy is passed back with
 * the result. */
struct nd_exchange {
    union nd_addr server;
    const char *tls_name; /* NULL for no TLS; borrowed only during nd_upstream_send */
    bool tcp;
    bool plain; /* without EDNS */

    /* Over TCP and TLS, which of the server's connections to use. It is opened if need be. */
    uint8_t connection;

    /* Send from a new socket, which a load balancer may route to another server. A connection that
     * is replaced stays open for its outstanding replies, until three newer connections have been
     * replaced too. */
    bool renew;

    uint32_t zone_id; /* the zone whose share of sockets and memory this uses */

    /* Only the resolver uses these fields, to match a result to what it sent. */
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

/* How an exchange ended. An exchange that simply gets no reply has no result. */
struct nd_result {
    /* One of:
     * - 0: msg is a reply from the right address, with the right ID. It has the right question, or
     *   it may have none if its rcode is an error or TC is set. Nothing else has been checked.
     * - -EAGAIN: the server closed a connection on which it had replied before, so ask again.
     * - -ENOBUFS: this host lacked memory, room for the query or a working socket. The server is
     *   not at fault.
     * - Any other negative errno: the server refused or reset the connection, cannot be reached, or
     *   failed a TLS check (ND_ETLS_*). */
    int error;
    const uint8_t *msg;
    size_t len;
    uint32_t elapsed_us;
};

#define ND_ZONE_MAX_SERVERS 8
#define ND_TLS_NAME_SIZE 254

/* A zone's settings: the servers that resolve the names under a suffix, and the zone's limits. */
struct nd_zone_options {
    struct nd_name name;
    union nd_addr servers[ND_ZONE_MAX_SERVERS]; /* in order of preference */
    size_t server_count;                        /* may be 0 */
    bool tcp;
    /* Set for every server or for none; if set, tcp is true. */
    char tls_names[ND_ZONE_MAX_SERVERS][ND_TLS_NAME_SIZE];
    bool clears_ad, filters_aaaa;
    bool keeps_order;       /* keep the order of addresses instead of rotating them */
    bool is_cluster_domain; /* the Kubernetes domain, in which pods' search suffixes end */
    uint32_t max_ttl_s, max_negative_ttl_s; /* at most ND_TTL_MAX_S */
    uint32_t min_ttl_s;                     /* at most max_ttl_s */
    uint32_t max_stale_s;
    uint32_t max_pending;  /* fetches */
    uint32_t refresh_rate; /* refreshes a second; 0 turns them off */
};

#define ND_TTL_MAX_S 3600
