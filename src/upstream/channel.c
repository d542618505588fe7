/* c-ares is a stub resolver, and a forwarder cannot let it handle whole messages. 1.18 cuts replies
 * short and resends after FORMERR. 1.34 rewrites both directions, adds cookies, refuses unusual
 * names and classes, and fails every query on a socket when it cannot parse one reply, even a legal
 * one. So c-ares sees a stand-in for each message, with its ID, and the hooks carry the real bytes.
 * Ordinary questions get one too: 1.34 spends about 3 microseconds on parsing and rewriting a name.
 *
 * c-ares also takes every socket for UDP. The hooks must find the ends of a stream's messages
 * anyway, and this way both transports and both versions behave alike. */
#include "upstream/channel.h"

/* ares_send is the one way to send that both versions have. */
#define CARES_NO_DEPRECATED
#include <ares.h>
#include <assert.h>
#include <errno.h>
#include <string.h>
#include <sys/random.h>

#include "upstream/socket.h"
#include "upstream/upstream.h"
#include "util/clock.h"

enum {
    BUCKETS = 512,
    STAND_IN_SIZE = ND_HEADER_SIZE + 5, /* a question about the root */
};

/* The server as c-ares knows it, since 1.18 has no room for an IPv6 scope. Nothing is sent here. */
#define NOMINAL_SERVER ((struct in_addr){ htonl(INADDR_LOOPBACK) })

struct nd_channel {
    struct nd_channel_shared *shared;
    void *ctx;
    ares_channel ares;
    struct nd_socket *sock; /* while c-ares has it open */
    union nd_addr server;
    const char *tls_name;
    bool tcp;
    bool spent;
    bool answered; /* at least once */
    int error;     /* why the socket failed, which c-ares does not pass on */

    /* What the hooks work on during one call into c-ares. */
    struct nd_errand *sending;
    const struct nd_errand *replied;

    struct nd_list ended; /* by c-ares, and not yet reported */
    struct nd_errand *by_id[BUCKETS];
};

static struct nd_errand *find_errand(const struct nd_channel *channel, uint16_t id)
{
    struct nd_errand *errand = channel->by_id[id % BUCKETS];
    while (errand && errand->id != id)
        errand = errand->same_bucket;
    return errand;
}

static void index_errand(struct nd_channel *channel, struct nd_errand *errand)
{
    errand->same_bucket = channel->by_id[errand->id % BUCKETS];
    channel->by_id[errand->id % BUCKETS] = errand;
}

/* Accepts an errand that never got as far as the index. */
static void unindex_errand(struct nd_channel *channel, const struct nd_errand *errand)
{
    struct nd_errand **at = &channel->by_id[errand->id % BUCKETS];
    while (*at && *at != errand)
        at = &(*at)->same_bucket;
    if (*at)
        *at = errand->same_bucket;
}

static void write_stand_in(uint16_t id, uint16_t flags, uint8_t out[static STAND_IN_SIZE])
{
    memset(out, 0, STAND_IN_SIZE);
    nd_put16(out + ND_AT_ID, id);
    nd_put16(out + ND_AT_FLAGS, flags);
    nd_put16(out + ND_AT_QDCOUNT, 1);
    nd_put16(nd_put16(out + ND_HEADER_SIZE + 1, ND_TYPE_A), ND_CLASS_IN);
}

/* c-ares is not safe to call from its own callback, so results wait until it has returned. */
static void on_query_end(void *arg, int status, ND_UNUSED int timeouts,
                         ND_UNUSED unsigned char *stand_in, ND_UNUSED int len)
{
    struct nd_errand *errand = arg;
    errand->status = status;

    /* From 1.34.6, c-ares sends nothing more on a socket that has had a timeout. */
    errand->channel->spent |= status == ARES_ETIMEOUT;
    unindex_errand(errand->channel, errand);
    nd_list_append(&errand->channel->ended, &errand->link);
}

/* The socket's failure, in the terms of struct nd_result. */
static int result_error(const struct nd_channel *channel)
{
    switch (-channel->error) {
    case 0:      /* c-ares itself ran out of memory, or of sockets */
    case EAGAIN: /* connect found no free port */
    case EMFILE:
    case ENFILE:
    case ENOMEM:
        return -ENOBUFS;
    case ECONNRESET:
        return channel->answered ? -EAGAIN : -ECONNRESET;

    /* A socket that worked has lost its own address, or was ended for us. A new one may work. */
    case ENETUNREACH:
    case EINVAL:
    case ECONNABORTED:
    case EMSGSIZE:
        return channel->answered ? -ENOBUFS : channel->error;
    default:
        return channel->error;
    }
}

/* msg is the reply whose stand-in c-ares has just seen, if any. */
static void report_ended(struct nd_channel *channel, const uint8_t *msg, size_t len)
{
    ND_LIST_FOR_EACH (struct nd_errand, errand, &channel->ended, link) {
        struct nd_result result = { .elapsed_us = nd_now_us() - errand->sent_us };
        if (errand->status == ARES_SUCCESS) {
            result.msg = msg;
            result.len = len;
        } else {
            result.error = result_error(channel);
        }
        channel->shared->ended(channel->ctx, &errand->exchange,
                               errand->status == ARES_ETIMEOUT ? NULL : &result);
        free(errand);
    }
    nd_list_init(&channel->ended);
}

static bool is_reply_to(const struct nd_key *key, const uint8_t *msg, size_t len)
{
    uint16_t flags = nd_get16(msg + ND_AT_FLAGS);
    if (!(flags & ND_FLAG_QR))
        return false;
    if (len > ND_HEADER_SIZE && nd_get16(msg + ND_AT_QDCOUNT) > 0)
        return nd_key_matches(key, msg, len);

    /* A server may leave the question out, but is then not believed about the name. */
    int rcode = flags & ND_RCODE_MASK;
    return (flags & ND_FLAG_TC) || (rcode != ND_NOERROR && rcode != ND_NXDOMAIN);
}

static void on_received(void *ctx, const uint8_t *msg, size_t len)
{
    struct nd_channel *channel = ctx;
    const struct nd_errand *errand = find_errand(channel, nd_get16(msg + ND_AT_ID));
    if (!errand || !is_reply_to(&errand->exchange.key, msg, len))
        return;

    channel->answered = true;
    channel->replied = errand;
    ares_process_fd(channel->ares, nd_socket_fd(channel->sock), ARES_SOCKET_BAD);
    channel->replied = NULL;
    report_ended(channel, msg, len);
}

/* c-ares reads the error, closes the socket and ends every query on it. */
static void on_failed(void *ctx, int error)
{
    struct nd_channel *channel = ctx;
    channel->error = error;
    ares_process_fd(channel->ares, nd_socket_fd(channel->sock), ARES_SOCKET_BAD);
    report_ended(channel, NULL, 0);
}

static int hook_error(int error)
{
    errno = error;
    return -1;
}

static ares_socket_t hook_socket(ND_UNUSED int family, ND_UNUSED int type, ND_UNUSED int protocol,
                                 void *ctx)
{
    static const struct nd_socket_events events = { on_received, on_failed };
    struct nd_channel *channel = ctx;

    /* Whatever else makes c-ares want a second socket, this query fails and the first drains. */
    if (channel->sock) {
        channel->spent = true;
        return hook_error(EIO);
    }

    channel->error = nd_socket_new(channel->shared->loop, channel->server.sa.sa_family,
                                   channel->tcp, &events, channel, &channel->sock);
    channel->spent = channel->error < 0;
    return channel->spent ? hook_error(EIO) : nd_socket_fd(channel->sock);
}

static int hook_connect(ND_UNUSED ares_socket_t fd, ND_UNUSED const struct sockaddr *nominal,
                        ND_UNUSED ares_socklen_t len, void *ctx)
{
    struct nd_channel *channel = ctx;
    channel->error = nd_socket_connect(channel->sock, &channel->server);
    if (channel->error == 0 && *channel->tls_name)
        channel->error = nd_socket_secure(channel->sock, channel->shared->trust, channel->tls_name);
    return channel->error < 0 ? hook_error(EIO) : 0;
}

static int hook_close(ND_UNUSED ares_socket_t fd, void *ctx)
{
    struct nd_channel *channel = ctx;
    if (channel->sock)
        nd_socket_free(ND_MOVE(channel->sock));
    channel->spent = true;
    return 0;
}

/* With one try and one server, c-ares writes each query once, whole, from inside ares_send. */
static ares_ssize_t hook_send(ND_UNUSED ares_socket_t fd, const struct iovec *stand_in,
                              ND_UNUSED int count, void *ctx)
{
    struct nd_channel *channel = ctx;
    struct nd_errand *errand = ND_MOVE(channel->sending);
    assert(errand && count == 1);

    /* 1.18 keeps our ID, and 1.34 draws a random one of its own. */
    errand->id = nd_get16(stand_in->iov_base);
    index_errand(channel, errand);

    uint8_t msg[ND_QUERY_WRITE_MAX];
    size_t len = nd_query_write(&errand->exchange.key, errand->id, !errand->exchange.plain, msg);
    if (nd_socket_queue(channel->sock, msg, len) < 0)
        return hook_error(ENOMEM);
    return (ares_ssize_t)stand_in->iov_len;
}

static ares_ssize_t hook_receive(ND_UNUSED ares_socket_t fd, void *out, ND_UNUSED size_t room,
                                 ND_UNUSED int flags, struct sockaddr *from,
                                 ares_socklen_t *from_len, void *ctx)
{
    struct nd_channel *channel = ctx;
    if (!channel->replied)
        return hook_error(channel->error < 0 ? EIO : EAGAIN);

    struct sockaddr_in nominal = { .sin_family = AF_INET, .sin_addr = NOMINAL_SERVER };
    memcpy(from, &nominal, sizeof(nominal));
    *from_len = sizeof(nominal);

    /* From replies that succeed, 1.34 would learn a timeout as short as 250 ms and then drop slow
     * ones. It learns nothing from REFUSED. */
    assert(room >= STAND_IN_SIZE);
    write_stand_in(ND_MOVE(channel->replied)->id, ND_FLAG_QR | ND_REFUSED, out);
    return STAND_IN_SIZE;
}

void nd_channel_send(struct nd_channel *channel, struct nd_errand *errand)
{
    assert(!channel->spent);
    errand->channel = channel;
    errand->sent_us = nd_now_us();
    do
        errand->id = nd_random_next(&channel->shared->random);
    while (find_errand(channel, errand->id));

    uint8_t stand_in[STAND_IN_SIZE];
    write_stand_in(errand->id, ND_FLAG_RD, stand_in);
    channel->sending = errand;
    ares_send(channel->ares, stand_in, sizeof(stand_in), on_query_end, errand);
    channel->sending = NULL;
    report_ended(channel, NULL, 0);
}

void nd_channel_flush(struct nd_channel *channel)
{
    if (channel->sock)
        nd_socket_flush(channel->sock);
}

void nd_channel_expire(struct nd_channel *channel)
{
    ares_process_fd(channel->ares, ARES_SOCKET_BAD, ARES_SOCKET_BAD);
    report_ended(channel, NULL, 0);
}

bool nd_channel_is_spent(const struct nd_channel *channel)
{
    return channel->spent;
}

static int init_ares(ares_channel *out)
{
    /* Whatever is left unset, c-ares looks up in the system's files. */
    struct ares_options options = {
        .flags = ARES_FLAG_STAYOPEN | ARES_FLAG_NOCHECKRESP,
        .timeout = ND_UPSTREAM_TIMEOUT_MS,
        .tries = 1,
        .ndots = 1,
        .servers = &NOMINAL_SERVER,
        .nservers = 1,
        .lookups = "b",
        .resolvconf_path = "/dev/null",
    };
    int mask = ARES_OPT_FLAGS | ARES_OPT_TIMEOUTMS | ARES_OPT_TRIES | ARES_OPT_NDOTS |
               ARES_OPT_SERVERS | ARES_OPT_DOMAINS | ARES_OPT_LOOKUPS | ARES_OPT_RESOLVCONF;
#ifdef ARES_OPT_QUERY_CACHE
    mask |= ARES_OPT_QUERY_CACHE; /* with a TTL of 0, which turns it off */
#endif
    return ares_init_options(out, &options, mask) == ARES_SUCCESS ? 0 : -ENOMEM;
}

int nd_channel_new(struct nd_channel_shared *shared, const union nd_addr *server, bool tcp,
                   const char *tls_name, void *ctx, struct nd_channel **out)
{
    static const struct ares_socket_functions hooks = {
        .asocket = hook_socket,
        .aconnect = hook_connect,
        .aclose = hook_close,
        .asendv = hook_send,
        .arecvfrom = hook_receive,
    };

    ND_AUTO(nd_freep) struct nd_channel *channel = malloc(sizeof(*channel));
    if (!channel)
        return -ENOMEM;

    *channel = (struct nd_channel){
        .shared = shared, .ctx = ctx, .server = *server, .tcp = tcp, .tls_name = tls_name
    };
    nd_list_init(&channel->ended);
    int ret = init_ares(&channel->ares);
    if (ret < 0)
        return ret;

    ares_set_socket_functions(channel->ares, &hooks, channel);
    *out = ND_MOVE(channel);
    return 0;
}

void nd_channel_free(struct nd_channel *channel)
{
    ares_destroy(channel->ares);
    ND_LIST_FOR_EACH (struct nd_errand, errand, &channel->ended, link)
        free(errand);
    free(channel);
}

int nd_channel_shared_init(struct nd_channel_shared *shared, uv_loop_t *loop,
                           nd_channel_ended_fn *ended)
{
    *shared = (struct nd_channel_shared){ .loop = loop, .ended = ended };
    if (getrandom(&shared->random.secret, sizeof(shared->random.secret), 0) < 0)
        return -errno;

    /* In 1.34, a `use-vc` here overrides our flags, and c-ares would frame its stand-ins. */
    unsetenv("RES_OPTIONS");
    return ares_library_init(ARES_LIB_INIT_ALL) == ARES_SUCCESS ? 0 : -ENOMEM;
}

void nd_channel_shared_deinit(struct nd_channel_shared *shared)
{
    nd_trust_free(shared->trust);
    ares_library_cleanup();
}
