/* c-ares is given the server's address and the question, and decides which query a reply answers.
 * It does its I/O through the socket hooks in this file, which add what a forwarder needs:
 *
 * - Messages pass through unchanged. c-ares sees only the header and question of each message
 *   (question.h says why). The hooks add the OPT record to a query, and keep the bytes of a reply.
 * - A message without the QR flag is dropped. c-ares itself would accept it as a reply.
 * - An error reply that has no question is given its query's question, because c-ares would
 *   otherwise ignore it.
 * - I/O is batched, and may use TLS (socket.h). The hooks must split a stream into messages anyway,
 *   so they hand c-ares whole messages, and c-ares treats every socket as UDP. */
#include "upstream/channel.h"

/* ares_send is deprecated, but it is the only way to send that c-ares 1.18 and 1.34 both have. */
#define CARES_NO_DEPRECATED
#include <ares.h>
#include <assert.h>
#include <errno.h>
#include <string.h>

#include "upstream/question.h"
#include "upstream/socket.h"
#include "upstream/upstream.h"
#include "util/clock.h"
#include "util/random.h"

struct nd_channel {
    struct nd_channel_shared *shared;
    void *ctx;
    ares_channel ares;
    struct nd_socket *sock; /* while c-ares has it open */
    union nd_addr server;
    const char *tls_name;
    bool tcp;
    bool spent;
    bool answered; /* the server has replied on this channel at least once */
    int error;     /* why the socket failed, which c-ares does not pass on */

    /* What the hooks work on during one call into c-ares. */
    struct nd_request *sending;
    const uint8_t *reply;
    size_t reply_len;

    struct nd_list pending; /* the oldest first */
    struct nd_list ended;   /* requests that c-ares has ended, and that are not yet reported */

    /* One bit for each ID. c-ares 1.18 leaves it to its caller to choose an ID that is free. */
    uint8_t ids_in_use[(UINT16_MAX + 1) / 8];
};

static uint16_t draw_free_id(const struct nd_channel *channel)
{
    for (;;) {
        uint16_t id = nd_random_next(&channel->shared->random);
        if (!(channel->ids_in_use[id / 8] & 1U << id % 8))
            return id;
    }
}

/* It is not safe to call c-ares from its own callback, so an ended request is only put on a list
 * here. report_ended delivers the result after c-ares has returned. */
static void on_query_end(void *arg, int status, ND_UNUSED int timeouts,
                         ND_UNUSED unsigned char *reply, ND_UNUSED int len)
{
    struct nd_request *request = arg;
    struct nd_channel *channel = request->channel;
    request->status = status;
    channel->answered |= status == ARES_SUCCESS;

    /* From 1.34.6, c-ares sends nothing more on a socket that has had a timeout. */
    channel->spent |= status == ARES_ETIMEOUT;

    if (request->has_id)
        channel->ids_in_use[request->id / 8] &= ~(1U << request->id % 8);
    nd_list_remove(&request->in_list);
    nd_list_append(&channel->ended, &request->in_list);
}

/* Translates the socket's error to one of the errors of struct nd_result. */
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

    /* If the socket has worked before, these mean that the host has lost the socket's address or
     * has aborted the socket. The server is not at fault, and a new socket may work. */
    case ENETUNREACH:
    case EINVAL:
    case ECONNABORTED:
    case EMSGSIZE:
        return channel->answered ? -ENOBUFS : channel->error;
    default:
        return channel->error;
    }
}

/* Reports and frees the ended requests. msg is the reply that c-ares has just been shown, or
 * NULL. */
static void report_ended(struct nd_channel *channel, const uint8_t *msg, size_t len)
{
    ND_LIST_FOR_EACH (struct nd_request, request, &channel->ended, in_list) {
        struct nd_result result = { .elapsed_us = nd_now_us() - request->sent_us };
        bool lost = false;
        switch (request->status) {
        case ARES_SUCCESS:
            result.msg = msg;
            result.len = len;
            break;
        case ARES_ETIMEOUT:
            lost = true;
            break;
        case ARES_ECANCELLED:
            lost = !channel->tcp;
            result.error = channel->answered ? -EAGAIN : -ENOBUFS;
            break;
        default:
            result.error = result_error(channel);
        }
        channel->shared->ended(channel->ctx, &request->exchange, lost ? NULL : &result);
        free(request);
    }
    nd_list_init(&channel->ended);
}

/* Finds the question by which c-ares should match a reply to its query. Returns false if the reply
 * must be dropped. */
static bool find_question(const struct nd_channel *channel, const uint8_t *msg, size_t len,
                          struct nd_key *out)
{
    uint16_t count = len > ND_HEADER_SIZE ? nd_get16(msg + ND_AT_QDCOUNT) : 0;
    if (count > 0)
        return count == 1 && nd_key_read(out, msg, len, 0) == 0;

    /* A server that cannot parse a query, often because of EDNS, may reply with a header and no
     * question. Such a reply is accepted if it reports an error or truncation, but never as NOERROR
     * or NXDOMAIN, which would be a claim about the name. */
    uint16_t flags = nd_get16(msg + ND_AT_FLAGS);
    int rcode = flags & ND_RCODE_MASK;
    if (!(flags & ND_FLAG_TC) && (rcode == ND_NOERROR || rcode == ND_NXDOMAIN))
        return false;

    ND_LIST_FOR_EACH (struct nd_request, request, &channel->pending, in_list) {
        if (request->id == nd_get16(msg + ND_AT_ID)) {
            *out = request->exchange.key;
            return true;
        }
    }
    return false;
}

static void on_received(void *ctx, const uint8_t *msg, size_t len)
{
    struct nd_channel *channel = ctx;
    struct nd_key key;
    if (!(nd_get16(msg + ND_AT_FLAGS) & ND_FLAG_QR) || !find_question(channel, msg, len, &key))
        return;

    /* From fast, successful replies, c-ares 1.34 would learn a timeout as short as 250 ms, and
     * would then drop slow replies. It learns nothing from REFUSED, so every reply is shown to it
     * with that rcode. */
    uint8_t shown[ND_QUERY_WRITE_MAX];
    channel->reply_len = nd_question_write(&key, nd_get16(msg + ND_AT_ID), ND_FLAG_QR | ND_REFUSED,
                                           &channel->shared->stand_in_secret, shown);
    channel->reply = shown;
    ares_process_fd(channel->ares, nd_socket_fd(channel->sock), ARES_SOCKET_BAD);
    channel->reply = NULL;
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

static ares_socket_t hook_socket(int family, ND_UNUSED int type, ND_UNUSED int protocol, void *ctx)
{
    static const struct nd_socket_events events = { on_received, on_failed };
    struct nd_channel *channel = ctx;

    /* A channel has only one socket. If c-ares asks for a second, this query fails, and the channel
     * only waits for the replies that are still due on the first socket. */
    if (channel->sock) {
        channel->spent = true;
        return hook_error(EIO);
    }

    channel->error = nd_socket_new(channel->shared->loop, family, channel->tcp, &events, channel,
                                   &channel->sock);
    channel->spent = channel->error < 0;
    return channel->spent ? hook_error(EIO) : nd_socket_fd(channel->sock);
}

static int hook_connect(ND_UNUSED ares_socket_t fd, const struct sockaddr *to, ares_socklen_t len,
                        void *ctx)
{
    struct nd_channel *channel = ctx;
    union nd_addr server = { 0 };
    memcpy(&server, to, ND_MIN(len, sizeof(server)));

    /* c-ares 1.18 has no room for the interface of a link-local address. */
    if (server.sa.sa_family == AF_INET6)
        server.in6.sin6_scope_id = channel->server.in6.sin6_scope_id;

    channel->error =
        nd_socket_connect(channel->sock, &server, channel->shared->trust, channel->tls_name);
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
static ares_ssize_t hook_send(ND_UNUSED ares_socket_t fd, const struct iovec *query,
                              ND_UNUSED int count, void *ctx)
{
    struct nd_channel *channel = ctx;
    struct nd_request *request = ND_MOVE(channel->sending);
    assert(request && count == 1);

    /* c-ares 1.18 keeps the ID that it was given, but 1.34 draws a random ID of its own. */
    request->id = nd_get16(query->iov_base);
    request->has_id = true;
    channel->ids_in_use[request->id / 8] |= 1U << request->id % 8;

    /* Send the real query, with its flags and its OPT record, in place of the form that c-ares
     * wrote. */
    uint8_t msg[ND_QUERY_WRITE_MAX];
    size_t len = nd_query_write(&request->exchange.key, request->id, !request->exchange.plain, msg);
    if (nd_socket_queue(channel->sock, msg, len) < 0)
        return hook_error(ENOMEM);
    return (ares_ssize_t)query->iov_len;
}

static ares_ssize_t hook_receive(ND_UNUSED ares_socket_t fd, void *out, size_t room,
                                 ND_UNUSED int flags, struct sockaddr *from,
                                 ares_socklen_t *from_len, void *ctx)
{
    struct nd_channel *channel = ctx;
    if (!channel->reply)
        return hook_error(channel->error < 0 ? EIO : EAGAIN);

    /* The socket is connected, so the kernel has dropped whatever came from elsewhere. */
    *from_len = ND_MIN(*from_len, nd_addr_size(&channel->server));
    memcpy(from, &channel->server, *from_len);

    size_t len = ND_MIN(room, channel->reply_len);
    memcpy(out, ND_MOVE(channel->reply), len);
    return (ares_ssize_t)len;
}

void nd_channel_send(struct nd_channel *channel, struct nd_request *request)
{
    assert(!channel->spent);
    request->channel = channel;
    request->sent_us = nd_now_us();
    request->has_id = false;
    nd_list_append(&channel->pending, &request->in_list);

    uint8_t query[ND_QUERY_WRITE_MAX];
    size_t len = nd_question_write(&request->exchange.key, draw_free_id(channel), ND_FLAG_RD,
                                   &channel->shared->stand_in_secret, query);
    channel->sending = request;
    ares_send(channel->ares, query, (int)len, on_query_end, request);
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

void nd_channel_abort(struct nd_channel *channel)
{
    ares_cancel(channel->ares);
    report_ended(channel, NULL, 0);
}

bool nd_channel_is_spent(const struct nd_channel *channel)
{
    return channel->spent;
}

static int set_server(ares_channel ares, const union nd_addr *server)
{
    struct ares_addr_port_node node = {
        .family = server->sa.sa_family,
        .udp_port = nd_addr_port(server),
        .tcp_port = nd_addr_port(server),
    };
    size_t len;
    const uint8_t *host = nd_addr_bytes(server, &len);
    memcpy(&node.addr, host, len);
    return ares_set_servers_ports(ares, &node);
}

static int init_ares(const union nd_addr *server, ares_channel *out)
{
    /* Every option is set, because c-ares would look up any missing one in the system's files. */
    struct ares_options options = {
        .flags = ARES_FLAG_STAYOPEN | ARES_FLAG_NOCHECKRESP,
        .timeout = ND_UPSTREAM_TIMEOUT_MS,
        .tries = 1,
        .ndots = 1,
        .lookups = "b",
        .resolvconf_path = "/dev/null",
    };
    int mask = ARES_OPT_FLAGS | ARES_OPT_TIMEOUTMS | ARES_OPT_TRIES | ARES_OPT_NDOTS |
               ARES_OPT_DOMAINS | ARES_OPT_LOOKUPS | ARES_OPT_RESOLVCONF;
#ifdef ARES_OPT_QUERY_CACHE
    mask |= ARES_OPT_QUERY_CACHE; /* with a TTL of 0, which turns it off */
#endif
#ifdef ARES_OPT_MAXTIMEOUTMS
    mask |= ARES_OPT_MAXTIMEOUTMS; /* its default would cut the timeout to 5 s */
    options.maxtimeout = ND_UPSTREAM_TIMEOUT_MS;
#endif
    if (ares_init_options(out, &options, mask) != ARES_SUCCESS)
        return -ENOMEM;
    if (set_server(*out, server) != ARES_SUCCESS) {
        ares_destroy(*out);
        return -ENOMEM;
    }
    return 0;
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
    nd_list_init(&channel->pending);
    int ret = init_ares(server, &channel->ares);
    if (ret < 0)
        return ret;

    ares_set_socket_functions(channel->ares, &hooks, channel);
    *out = ND_MOVE(channel);
    return 0;
}

void nd_channel_free(struct nd_channel *channel)
{
    ares_destroy(channel->ares);
    ND_LIST_FOR_EACH (struct nd_request, request, &channel->ended, in_list)
        free(request);
    free(channel);
}

int nd_channel_shared_init(struct nd_channel_shared *shared, uv_loop_t *loop,
                           nd_channel_ended_fn *ended)
{
    *shared = (struct nd_channel_shared){ .loop = loop, .ended = ended };
    nd_random_fill(&shared->random.secret, sizeof(shared->random.secret));
    nd_random_fill(&shared->stand_in_secret, sizeof(shared->stand_in_secret));

    /* In c-ares 1.34, `use-vc` in this variable overrides the channel's flags, and c-ares would
     * then add its own TCP framing. */
    unsetenv("RES_OPTIONS");
    return ares_library_init(ARES_LIB_INIT_ALL) == ARES_SUCCESS ? 0 : -ENOMEM;
}

void nd_channel_shared_deinit(struct nd_channel_shared *shared)
{
    nd_trust_free(shared->trust);
    ares_library_cleanup();
}
