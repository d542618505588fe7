/*
 * bench-load: keeps a fixed number of queries in flight, checks every reply, and prints the totals
 * as JSON.
 *
 * Without --sleep it polls, so it needs a core of its own. In return, no server spends time on
 * waking its client.
 */
#include <err.h>
#include <errno.h>
#include <getopt.h>
#include <inttypes.h>
#include <math.h>
#include <netinet/tcp.h>
#include <netinet/udp.h>
#include <poll.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "net.h"
#include "zone.h"

/* All the queries in flight fit in a receive buffer of the default size, so no server has to drop a
 * query. */
enum {
    CLIENTS_MAX = 8,
    WINDOW = 16
};

#define SLEEP_MS 10
#define TIMEOUT_NS (500 * NS_PER_MS)

static const char usage[] =
    "usage: bench-load [OPTION]... ADDRESS\n"
    "  --names N    how many hosts to choose from, at random\n"
    "  --first N    the first of them\n"
    "  --zipf       choose the nth host about 1/n as often as the first\n"
    "  --seed N     decides the choices\n"
    "  --clients N  how many sockets, up to 8; each has 16 queries in flight\n"
    "  --tcp        ask over TCP, and connect again whenever the server closes\n"
    "  --sleep      wait for replies, so that others can use the core\n"
    "  --seconds S  when to stop\n"
    "  --fill       ask for each host once, and stop when all are answered\n"
    "  --echo       expect each query back unchanged\n"
    "  --gso        hand the kernel each batch of queries as one buffer\n";

/* A query's ID is its slot's index modulo WINDOW, and grows with each use of the slot. */
struct slot {
    uint16_t tcp_prefix;
    uint8_t query[ZONE_QUERY_SIZE];
    uint16_t id;
    uint32_t host;
    bool busy, cut_off;
    uint64_t sent_ns;
};

_Static_assert(offsetof(struct slot, query) == sizeof(uint16_t), "one TCP message");

struct client {
    int fd;
    struct slot slots[WINDOW];
    size_t input_len;
    uint8_t input[WINDOW * 1024]; /* bytes received over TCP */
};

struct load {
    const char *address;
    uint32_t names, first, client_count;
    double seconds;
    bool fill, echo, gso, zipf, tcp, sleep;

    struct client clients[CLIENTS_MAX];
    struct batch replies;
    uint64_t random;
    uint32_t next_host;
    uint64_t right, wrong, lost;
};

static void parse_arguments(struct load *load, int argc, char **argv)
{
    static const struct option options[] = {
        { "names", required_argument, NULL, 'n' }, { "seconds", required_argument, NULL, 's' },
        { "fill", no_argument, NULL, 'f' },        { "echo", no_argument, NULL, 'e' },
        { "gso", no_argument, NULL, 'g' },         { "first", required_argument, NULL, 'F' },
        { "seed", required_argument, NULL, 'r' },  { "clients", required_argument, NULL, 'c' },
        { "zipf", no_argument, NULL, 'z' },        { "tcp", no_argument, NULL, 't' },
        { "sleep", no_argument, NULL, 'S' },       { NULL, 0, NULL, 0 },
    };

    int option = 0;
    while ((option = getopt_long(argc, argv, "", options, NULL)) != -1 && option != '?') {
        if (option == 'n')
            load->names = (uint32_t)strtoul(optarg, NULL, 10);
        if (option == 'F')
            load->first = (uint32_t)strtoul(optarg, NULL, 10);
        if (option == 'c')
            load->client_count = (uint32_t)strtoul(optarg, NULL, 10);
        if (option == 'r')
            load->random = strtoull(optarg, NULL, 10);
        if (option == 's')
            load->seconds = strtod(optarg, NULL);
        load->fill |= option == 'f';
        load->echo |= option == 'e';
        load->gso |= option == 'g';
        load->zipf |= option == 'z';
        load->tcp |= option == 't';
        load->sleep |= option == 'S';
    }
    if (option == '?' || optind != argc - 1 || load->names == 0 ||
        (uint64_t)load->first + load->names > ZONE_HOSTS_MAX || load->client_count == 0 ||
        load->client_count > CLIENTS_MAX || load->seconds <= 0) {
        (void)fputs(usage, stderr);
        exit(2);
    }
    load->address = argv[optind];
}

static void open_client(const struct load *load, struct client *client)
{
    client->fd = net_connect(load->tcp ? SOCK_STREAM : SOCK_DGRAM, load->address);
    client->input_len = 0;
    for (size_t i = 0; i < WINDOW; i++) {
        struct slot *slot = &client->slots[i];
        slot->tcp_prefix = htons(ZONE_QUERY_SIZE);
        slot->id = (uint16_t)i;
        slot->cut_off = slot->busy;
    }

    int on = 1;
    if (load->tcp && setsockopt(client->fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on)) < 0)
        err(1, "cannot turn Nagle's algorithm off");

    int size = ZONE_QUERY_SIZE;
    if (load->gso && setsockopt(client->fd, SOL_UDP, UDP_SEGMENT, &size, sizeof(size)) < 0)
        err(1, "cannot turn UDP GSO on");
}

static uint32_t draw_host(struct load *load)
{
    double share = random_share(&load->random);
    return (uint32_t)(load->zipf ? pow(load->names + 1, share) - 1 : load->names * share);
}

/* Returns false if the slot has nothing to send. A query that was lost or cut off is asked again.
 */
static bool choose_host(struct load *load, struct slot *slot, uint64_t now_ns)
{
    if (slot->busy) {
        bool expired = now_ns - slot->sent_ns > TIMEOUT_NS;
        load->lost += expired;
        return expired || slot->cut_off;
    }
    if (!load->fill)
        slot->host = load->first + draw_host(load);
    else if (load->next_host < load->names)
        slot->host = load->first + load->next_host++;
    else
        return false;
    return true;
}

static void send_queries(struct load *load, struct client *client, uint64_t now_ns)
{
    struct iovec iovs[WINDOW];
    struct mmsghdr messages[WINDOW];
    unsigned count = 0;

    for (struct slot *slot = client->slots; slot < client->slots + WINDOW; slot++) {
        if (!choose_host(load, slot, now_ns))
            continue;
        slot->id += WINDOW;
        slot->busy = true;
        slot->cut_off = false;
        slot->sent_ns = now_ns;
        zone_write_query(slot->query, slot->id, slot->host);

        iovs[count] = load->tcp ? (struct iovec){ slot, sizeof(slot->tcp_prefix) + ZONE_QUERY_SIZE }
                                : (struct iovec){ slot->query, ZONE_QUERY_SIZE };
        messages[count].msg_hdr = (struct msghdr){ .msg_iov = &iovs[count], .msg_iovlen = 1 };
        count++;
    }
    if (count == 0)
        return;

    if (load->gso || load->tcp) {
        messages[0].msg_hdr.msg_iovlen = count;
        count = 1;
    }
    /* An error over TCP is ignored here, because the next read detects a closed connection. */
    if (sendmmsg(client->fd, messages, count, MSG_NOSIGNAL) < 0 && !load->tcp)
        err(1, "cannot send to %s", load->address);
}

static void take_reply(struct load *load, struct client *client, const uint8_t *reply, size_t len)
{
    if (len < sizeof(uint16_t)) {
        load->wrong++;
        return;
    }

    /* If no slot waits for this reply, it has come late, and its query has already been counted as
     * lost. */
    uint16_t id = zone_message_id(reply);
    struct slot *slot = &client->slots[id % WINDOW];
    if (!slot->busy || slot->id != id)
        return;

    bool right = load->echo ? len == ZONE_QUERY_SIZE && memcmp(reply, slot->query, len) == 0
                            : zone_check_reply(slot->query, reply, len);
    load->right += right;
    load->wrong += !right;
    slot->busy = false;
}

static void read_stream(struct load *load, struct client *client)
{
    ssize_t got = recv(client->fd, client->input + client->input_len,
                       sizeof(client->input) - client->input_len, MSG_DONTWAIT);
    if (got < 0 && errno == EAGAIN)
        return;
    if (got <= 0) {
        /* Some servers close a connection after a number of queries, so this is not an error. */
        close(client->fd);
        open_client(load, client);
        return;
    }

    const uint8_t *next = client->input, *reply = NULL;
    size_t len = 0;
    client->input_len += (size_t)got;
    while ((reply = stream_take(&next, &client->input_len, &len)))
        take_reply(load, client, reply, len);
    memmove(client->input, next, client->input_len);
}

static void read_datagrams(struct load *load, struct client *client)
{
    struct batch *replies = &load->replies;
    unsigned count = batch_receive(replies, client->fd, MSG_DONTWAIT);
    for (unsigned i = 0; i < count; i++)
        take_reply(load, client, replies->data[i], replies->messages[i].msg_len);
}

static void wait_for_reply(const struct load *load)
{
    struct pollfd polls[CLIENTS_MAX];
    for (size_t i = 0; i < load->client_count; i++)
        polls[i] = (struct pollfd){ .fd = load->clients[i].fd, .events = POLLIN };
    poll(polls, load->client_count, SLEEP_MS);
}

static bool is_filled(const struct load *load)
{
    return load->fill && load->right + load->wrong >= load->names;
}

int main(int argc, char **argv)
{
    static struct load load = { .names = 10000, .client_count = CLIENTS_MAX, .seconds = 1 };
    parse_arguments(&load, argc, argv);
    batch_init(&load.replies);
    for (size_t i = 0; i < load.client_count; i++)
        open_client(&load, &load.clients[i]);

    uint64_t start_ns = clock_ns();
    uint64_t end_ns = start_ns + (uint64_t)(load.seconds * NS_PER_S);
    uint64_t now_ns = start_ns;
    for (; now_ns < end_ns && !is_filled(&load); now_ns = clock_ns()) {
        for (size_t i = 0; i < load.client_count; i++) {
            (load.tcp ? read_stream : read_datagrams)(&load, &load.clients[i]);
            send_queries(&load, &load.clients[i], now_ns);
        }
        if (load.sleep && !is_filled(&load))
            wait_for_reply(&load);
    }

    printf("{\"seconds\": %.6f, \"right\": %" PRIu64 ", \"wrong\": %" PRIu64 ", \"lost\": %" PRIu64
           "}\n",
           (double)(now_ns - start_ns) / NS_PER_S, load.right, load.wrong, load.lost);
    return 0;
}
