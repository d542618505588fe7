/*
 * bench-load: keeps a fixed number of UDP queries in flight, checks every reply, and prints the
 * totals as JSON.
 *
 * It polls and never sleeps, so it needs a core of its own. In return, no server pays for waking
 * its client.
 */
#include <err.h>
#include <getopt.h>
#include <inttypes.h>
#include <netinet/udp.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "net.h"
#include "zone.h"

/* All that is in flight fits a default receive buffer, so no server drops a query. */
enum {
    CLIENTS = 8,
    WINDOW = 16
};

#define TIMEOUT_NS (500 * NS_PER_MS)

static const char usage[] =
    "usage: bench-load [OPTION]... ADDRESS\n"
    "  --names N    how many hosts to choose from, at random\n"
    "  --seconds S  when to stop\n"
    "  --fill       ask for each host once, and stop when all are answered\n"
    "  --echo       expect each query back unchanged\n"
    "  --gso        hand the kernel each batch of queries as one buffer\n";

/* A query's ID is its slot's index modulo WINDOW, and grows with each use of the slot. */
struct slot {
    uint8_t query[ZONE_QUERY_SIZE];
    uint16_t id;
    uint32_t host;
    bool busy;
    uint64_t sent_ns;
};

struct client {
    int fd;
    struct slot slots[WINDOW];
};

struct load {
    const char *address;
    uint32_t names;
    double seconds;
    bool fill, echo, gso;

    struct client clients[CLIENTS];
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
        { "gso", no_argument, NULL, 'g' },         { NULL, 0, NULL, 0 },
    };

    int option = 0;
    while ((option = getopt_long(argc, argv, "", options, NULL)) != -1 && option != '?') {
        if (option == 'n')
            load->names = (uint32_t)strtoul(optarg, NULL, 10);
        if (option == 's')
            load->seconds = strtod(optarg, NULL);
        load->fill |= option == 'f';
        load->echo |= option == 'e';
        load->gso |= option == 'g';
    }
    if (option == '?' || optind != argc - 1 || load->names == 0 || load->names > ZONE_HOSTS_MAX ||
        load->seconds <= 0) {
        (void)fputs(usage, stderr);
        exit(2);
    }
    load->address = argv[optind];
}

static void open_client(const struct load *load, struct client *client)
{
    client->fd = net_connect(SOCK_DGRAM, load->address);
    for (size_t i = 0; i < WINDOW; i++)
        client->slots[i].id = (uint16_t)i;

    int size = ZONE_QUERY_SIZE;
    if (load->gso && setsockopt(client->fd, SOL_UDP, UDP_SEGMENT, &size, sizeof(size)) < 0)
        err(1, "cannot turn UDP GSO on");
}

/* Returns false if the slot has nothing to send. A lost query is asked again. */
static bool choose_host(struct load *load, struct slot *slot, uint64_t now_ns)
{
    if (slot->busy) {
        bool expired = now_ns - slot->sent_ns > TIMEOUT_NS;
        load->lost += expired;
        return expired;
    }
    if (!load->fill)
        slot->host = (uint32_t)(random_next(&load->random) % load->names);
    else if (load->next_host < load->names)
        slot->host = load->next_host++;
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
        slot->sent_ns = now_ns;
        zone_write_query(slot->query, slot->id, slot->host);

        iovs[count] = (struct iovec){ slot->query, ZONE_QUERY_SIZE };
        messages[count].msg_hdr = (struct msghdr){ .msg_iov = &iovs[count], .msg_iovlen = 1 };
        count++;
    }
    if (count == 0)
        return;

    if (load->gso) {
        messages[0].msg_hdr.msg_iovlen = count;
        count = 1;
    }
    if (sendmmsg(client->fd, messages, count, 0) < 0)
        err(1, "cannot send to %s", load->address);
}

static void take_reply(struct load *load, struct client *client, const uint8_t *reply, size_t len)
{
    if (len < sizeof(uint16_t)) {
        load->wrong++;
        return;
    }

    /* A reply that no slot waits for is late, and its query was counted as lost. */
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

static void receive_replies(struct load *load, struct client *client)
{
    struct batch *replies = &load->replies;
    unsigned count = batch_receive(replies, client->fd, MSG_DONTWAIT);
    for (unsigned i = 0; i < count; i++)
        take_reply(load, client, replies->data[i], replies->messages[i].msg_len);
}

static bool is_filled(const struct load *load)
{
    return load->fill && load->right + load->wrong >= load->names;
}

int main(int argc, char **argv)
{
    static struct load load = { .names = 10000, .seconds = 1 };
    parse_arguments(&load, argc, argv);
    batch_init(&load.replies);
    for (size_t i = 0; i < CLIENTS; i++)
        open_client(&load, &load.clients[i]);

    uint64_t start_ns = clock_ns();
    uint64_t end_ns = start_ns + (uint64_t)(load.seconds * NS_PER_S);
    uint64_t now_ns = start_ns;
    for (; now_ns < end_ns && !is_filled(&load); now_ns = clock_ns()) {
        for (size_t i = 0; i < CLIENTS; i++) {
            receive_replies(&load, &load.clients[i]);
            send_queries(&load, &load.clients[i], now_ns);
        }
    }

    printf("{\"seconds\": %.6f, \"right\": %" PRIu64 ", \"wrong\": %" PRIu64 ", \"lost\": %" PRIu64
           "}\n",
           (double)(now_ns - start_ns) / NS_PER_S, load.right, load.wrong, load.lost);
    return 0;
}
