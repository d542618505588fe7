/* Fuzzes the reading of a TCP stream, both from a client and from a server. The first byte of the
 * input says how the stream is cut into reads. The cuts must make no difference to the messages. */
#include <errno.h>
#include <string.h>

#include "fuzz.h"
#include "upstream/socket.h"
#include "wire/dns.h"
#include "wire/frame.h"

#define MAX_CUTS 64

/* The reference parser, which sees the whole stream at once. Returns false at the stream's end. */
static bool next_message(struct input *stream, size_t min_len, struct input *out)
{
    while (stream->len >= 2 && stream->len - 2 >= nd_get16(stream->bytes)) {
        *out = input_take(stream, nd_get16(input_take(stream, 2).bytes));
        if (out->len >= min_len)
            return true;
    }
    return false;
}

static void expect(struct input *stream, size_t min_len, const uint8_t *msg, size_t len)
{
    struct input wanted;
    REQUIRE(next_message(stream, min_len, &wanted));
    REQUIRE(len == wanted.len && memcmp(msg, wanted.bytes, len) == 0);
}

static void read_as_listener(struct input stream, size_t step)
{
    ND_AUTO(nd_buffer_deinit) struct nd_buffer in = { 0 };
    ND_AUTO(nd_buffer_deinit) struct nd_buffer out = { 0 };
    struct input expected = stream;

    for (struct input unsent = stream; unsent.len;) {
        struct input piece = input_take(&unsent, step);
        uint8_t *room = nd_buffer_reserve(&in, piece.len);
        REQUIRE(room);
        memcpy(room, piece.bytes, piece.len);
        in.end += piece.len;

        size_t len;
        for (const uint8_t *msg; (msg = nd_frame_take(&in, &len));) {
            expect(&expected, 0, msg, len);
            REQUIRE(nd_frame_put(&out, msg, len) == 0);
        }
        REQUIRE(nd_frame_missing(&in) > 0);
        nd_buffer_trim(&in);
    }

    REQUIRE(!next_message(&expected, 0, &(struct input){ 0 }));
    REQUIRE(nd_buffer_len(&out) + nd_buffer_len(&in) == stream.len);
    REQUIRE(!out.data || memcmp(out.data, stream.bytes, out.end) == 0);
}

struct forwarder {
    struct input expected;
    int error;
};

static void on_received(void *ctx, const uint8_t *msg, size_t len)
{
    struct forwarder *forwarder = ctx;
    expect(&forwarder->expected, ND_HEADER_SIZE, msg, len);
}

static void on_failed(void *ctx, int error)
{
    struct forwarder *forwarder = ctx;
    REQUIRE(!forwarder->error);
    forwarder->error = error;
}

static void read_as_forwarder(struct input stream, size_t step)
{
    static const struct nd_socket_events events = { on_received, on_failed };
    struct forwarder forwarder = { .expected = stream };
    uv_loop_t *loop = uv_default_loop();
    struct nd_socket *sock;
    int ends[2];

    /* One end of a socket pair takes the place of the TCP connection. */
    REQUIRE(nd_socket_new(loop, AF_UNIX, true, &events, &forwarder, &sock) == 0);
    REQUIRE(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends) == 0);
    REQUIRE(dup2(ends[0], nd_socket_fd(sock)) >= 0);
    close(ends[0]);
    nd_socket_flush(sock);

    for (size_t cuts = 0; stream.len; cuts++) {
        struct input piece = input_take(&stream, cuts < MAX_CUTS ? step : ND_MESSAGE_MAX);
        REQUIRE(write(ends[1], piece.bytes, piece.len) == (ssize_t)piece.len);
        uv_run(loop, UV_RUN_NOWAIT);
    }
    close(ends[1]);
    uv_run(loop, UV_RUN_DEFAULT);

    REQUIRE(forwarder.error == -ECONNRESET);
    REQUIRE(!next_message(&forwarder.expected, ND_HEADER_SIZE, &(struct input){ 0 }));
    nd_socket_free(sock);
    uv_run(loop, UV_RUN_DEFAULT);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct input input = { data, size };
    size_t root = input_byte(&input), step = 1 + root * root / 8;
    read_as_listener(input, step);
    read_as_forwarder(input, step);
    return 0;
}
