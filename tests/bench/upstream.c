/*
 * bench-upstream ADDRESS: serves the names in zone.h over UDP and TCP, as if across a slow, lossy
 * network.
 *
 * It takes commands on stdin, one a line, and ends when stdin does. It answers each command with
 * the number of queries so far, lost ones included.
 *
 *   ttl SECONDS    the TTL of answers and denials
 *   delay MS       the round-trip time
 *   loss SHARE     the share of exchanges that lose a packet, from 0 to 1
 *   seed N         restarts the random sequence that decides which exchanges lose a packet
 *   countdown 0|1  acts as a cache: a TTL runs down, and starts again only once it has run out
 *   count          changes nothing
 */
#include <err.h>
#include <inttypes.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>
#include <unistd.h>

#include "net.h"
#include "zone.h"

enum {
    STREAMS_MAX = 256,
    DELAYED_MAX = 1 << 16,
    LENGTH_PREFIX = 2
};
enum {
    POLL_COMMANDS,
    POLL_UDP,
    POLL_TCP,
    POLL_STREAMS,
    POLL_MAX = POLL_STREAMS + STREAMS_MAX
};

/* Linux's shortest retransmission timeout, which is how long a lost segment delays a TCP
 * exchange. */
#define TCP_RTO_NS (200 * NS_PER_MS)

struct stream {
    struct pollfd *poll;
    /* This grows at each close, so that a delayed reply is not sent to a later client. */
    uint64_t generation;
    size_t len;
    uint8_t input[4096];
};

struct route {
    struct stream *stream; /* NULL for UDP. */
    uint64_t generation;
    struct sockaddr_in peer;
};

struct reply {
    TAILQ_ENTRY(reply) link;
    struct route route;
    uint64_t due_ns;
    size_t len;
    uint8_t data[ZONE_REPLY_MAX];
};

struct upstream {
    uint32_t ttl_s;
    uint64_t delay_ns;
    double loss;
    bool countdown;

    uint64_t random;
    uint64_t queries;
    TAILQ_HEAD(reply_queue, reply) delayed; /* Soonest first. */
    size_t delayed_count;
    struct pollfd polls[POLL_MAX];
    struct stream streams[STREAMS_MAX];
    struct batch datagrams;
};

/*
 * With `countdown`, this server imitates a cache that other nodes share. They fetch each answer
 * again as soon as it expires, so each question's TTL runs down in a fixed cycle, and can be
 * computed without a table.
 */
static uint32_t current_ttl_s(const struct upstream *upstream, const struct question *question,
                              uint64_t now_ns)
{
    if (!upstream->countdown || upstream->ttl_s == 0)
        return upstream->ttl_s;

    uint64_t life_ns = upstream->ttl_s * NS_PER_S;
    uint64_t hash = zone_hash_question(question);
    uint64_t age_ns = (now_ns + random_next(&hash) % life_ns) % life_ns;
    return upstream->ttl_s - (uint32_t)(age_ns / NS_PER_S);
}

static bool loses_packet(struct upstream *upstream)
{
    return random_share(&upstream->random) < upstream->loss;
}

static void delay_reply(struct upstream *upstream, struct reply *reply)
{
    struct reply *before = TAILQ_LAST(&upstream->delayed, reply_queue);
    while (before && before->due_ns > reply->due_ns)
        before = TAILQ_PREV(before, reply_queue, link);

    if (before)
        TAILQ_INSERT_AFTER(&upstream->delayed, before, reply, link);
    else
        TAILQ_INSERT_HEAD(&upstream->delayed, reply, link);
    upstream->delayed_count++;
}

static void take_query(struct upstream *upstream, struct route route, const uint8_t *query,
                       size_t len)
{
    struct question question;
    if (!zone_parse_question(query, len, &question))
        return;
    upstream->queries++;

    bool lost = loses_packet(upstream);
    bool retransmitted = route.stream && upstream->loss < 1;
    if (lost && !retransmitted)
        return;
    if (upstream->delayed_count == DELAYED_MAX)
        errx(1, "more than %d replies are waiting", DELAYED_MAX);

    struct reply *reply = malloc(sizeof(*reply));
    if (!reply)
        err(1, "cannot queue a reply");

    uint64_t now_ns = clock_ns();
    uint32_t ttl_s = current_ttl_s(upstream, &question, now_ns + upstream->delay_ns / 2);
    reply->route = route;
    reply->due_ns = now_ns + upstream->delay_ns + (lost ? TCP_RTO_NS : 0);
    reply->len = zone_write_reply(reply->data, &question, ttl_s, upstream->ttl_s);
    delay_reply(upstream, reply);
}

static void read_datagrams(struct upstream *upstream)
{
    struct batch *batch = &upstream->datagrams;
    unsigned count = batch_receive(batch, upstream->polls[POLL_UDP].fd, MSG_DONTWAIT);
    for (unsigned i = 0; i < count; i++) {
        struct route route = { .peer = batch->peers[i] };
        take_query(upstream, route, batch->data[i], batch->messages[i].msg_len);
    }
}

static void accept_stream(struct upstream *upstream)
{
    int fd = accept4(upstream->polls[POLL_TCP].fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (fd < 0)
        return;

    int on = 1;
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on));
    for (size_t i = POLL_STREAMS; i < POLL_MAX; i++) {
        if (upstream->polls[i].fd < 0) {
            upstream->polls[i].fd = fd;
            return;
        }
    }
    close(fd);
}

static void close_stream(struct stream *stream)
{
    close(stream->poll->fd);
    stream->poll->fd = -1;
    stream->generation++;
    stream->len = 0;
}

static void read_stream(struct upstream *upstream, struct stream *stream)
{
    ssize_t got =
        read(stream->poll->fd, stream->input + stream->len, sizeof(stream->input) - stream->len);
    if (got <= 0) {
        close_stream(stream);
        return;
    }
    stream->len += (size_t)got;

    struct route route = { .stream = stream, .generation = stream->generation };
    const uint8_t *next = stream->input, *query = NULL;
    size_t len = 0;
    while ((query = stream_take(&next, &stream->len, &len)))
        take_query(upstream, route, query, len);
    memmove(stream->input, next, stream->len);
}

static void send_reply(const struct upstream *upstream, struct reply *reply)
{
    const struct route *route = &reply->route;
    if (!route->stream) {
        sendto(upstream->polls[POLL_UDP].fd, reply->data, reply->len, 0,
               (const struct sockaddr *)&route->peer, sizeof(route->peer));
        return;
    }
    if (route->generation != route->stream->generation)
        return;

    uint16_t prefix = htons((uint16_t)reply->len);
    struct iovec parts[] = { { &prefix, LENGTH_PREFIX }, { reply->data, reply->len } };
    struct msghdr message = { .msg_iov = parts, .msg_iovlen = 2 };
    ssize_t sent = sendmsg(route->stream->poll->fd, &message, MSG_NOSIGNAL);
    if (sent != (ssize_t)(LENGTH_PREFIX + reply->len))
        close_stream(route->stream);
}

/* Returns how long the loop may sleep. */
static struct timespec send_due_replies(struct upstream *upstream)
{
    uint64_t now_ns = clock_ns();
    struct reply *reply = TAILQ_FIRST(&upstream->delayed);
    while (reply && reply->due_ns <= now_ns) {
        struct reply *next = TAILQ_NEXT(reply, link);
        TAILQ_REMOVE(&upstream->delayed, reply, link);
        upstream->delayed_count--;
        send_reply(upstream, reply);
        free(reply);
        reply = next;
    }

    uint64_t wait_ns = reply ? reply->due_ns - now_ns : NS_PER_S;
    return (struct timespec){ (time_t)(wait_ns / NS_PER_S), (long)(wait_ns % NS_PER_S) };
}

/* Returns false at the end of stdin. */
static bool run_command(struct upstream *upstream)
{
    char command[64];
    if (!fgets(command, sizeof(command), stdin))
        return false;

    char *argument = command + strcspn(command, " \n");
    double value = strtod(argument, NULL);
    *argument = '\0';

    if (strcmp(command, "ttl") == 0)
        upstream->ttl_s = (uint32_t)value;
    else if (strcmp(command, "delay") == 0)
        upstream->delay_ns = (uint64_t)(value * NS_PER_MS);
    else if (strcmp(command, "loss") == 0)
        upstream->loss = value;
    else if (strcmp(command, "seed") == 0)
        upstream->random = (uint64_t)value;
    else if (strcmp(command, "countdown") == 0)
        upstream->countdown = value > 0;
    else if (strcmp(command, "count") != 0)
        errx(2, "unknown command: %s", command);

    return dprintf(STDOUT_FILENO, "%" PRIu64 "\n", upstream->queries) > 0;
}

static void upstream_init(struct upstream *upstream, const char *address)
{
    upstream->ttl_s = 3600;
    TAILQ_INIT(&upstream->delayed);
    batch_init(&upstream->datagrams);
    for (size_t i = 0; i < POLL_MAX; i++)
        upstream->polls[i] = (struct pollfd){ .fd = -1, .events = POLLIN };
    for (size_t i = 0; i < STREAMS_MAX; i++)
        upstream->streams[i].poll = &upstream->polls[POLL_STREAMS + i];

    upstream->polls[POLL_COMMANDS].fd = STDIN_FILENO;
    upstream->polls[POLL_UDP].fd = net_listen(SOCK_DGRAM, address);
    upstream->polls[POLL_TCP].fd = net_listen(SOCK_STREAM, address);
}

int main(int argc, char **argv)
{
    if (argc != 2)
        errx(2, "usage: bench-upstream ADDRESS");

    /* poll() cannot see a command that waits in stdio's buffer. */
    if (setvbuf(stdin, NULL, _IONBF, 0) != 0)
        errx(1, "cannot set up stdin");

    static struct upstream upstream;
    upstream_init(&upstream, argv[1]);
    for (;;) {
        struct timespec timeout = send_due_replies(&upstream);
        if (ppoll(upstream.polls, POLL_MAX, &timeout, NULL) < 0)
            err(1, "cannot poll");

        if (upstream.polls[POLL_COMMANDS].revents && !run_command(&upstream))
            return 0;
        if (upstream.polls[POLL_UDP].revents)
            read_datagrams(&upstream);
        if (upstream.polls[POLL_TCP].revents)
            accept_stream(&upstream);
        for (size_t i = 0; i < STREAMS_MAX; i++) {
            if (upstream.streams[i].poll->revents)
                read_stream(&upstream, &upstream.streams[i]);
        }
    }
}
