#include "control/client.h"

#include <assert.h>
#include <errno.h>
#include <stdarg.h>
#include <stdbool.h>
#include <string.h>
#include <sys/socket.h>

#include "util/io.h"
#include "util/scrub.h"

#define ERROR_TEXT_MAX 1024

/* A hang-up must be noticed even while there is nothing to read or write. UV_DISCONNECT is
 * unsuitable, because a half-close raises it too. libuv reports EPOLLHUP as whichever event was
 * requested, so the daemon requests an event that has no other use here. */
#define HANG_UP UV_PRIORITIZED

struct nd_control_call {
    bool running;
    void *ctx;
    struct nd_control_watcher watcher;
};

/* A running call holds a reference (io.holds), so a client outlives its connection until the call
 * ends. */
struct client {
    struct nd_io io;
    struct nd_control_clients *clients;
    struct nd_list link;
    struct nd_control_call call;
};

static struct client *client_of(const struct nd_control_call *call)
{
    return ND_CONTAINER(call, struct client, call);
}

static void hang_up(struct client *client)
{
    nd_list_remove(&client->link);
    client->clients->count--;
    nd_io_close(&client->io);

    struct nd_control_call *call = &client->call;
    if (call->watcher.closed)
        call->watcher.closed(call->watcher.ctx, call);
}

/* Returns the length of the first request in the input, or 0 if it is still incomplete. The last
 * request of a connection needs no newline. */
static size_t request_len(const struct nd_io *io)
{
    size_t len = nd_buffer_len(&io->input);
    if (len == 0)
        return 0;

    const uint8_t *first = io->input.data + io->input.start, *newline = memchr(first, '\n', len);
    if (newline)
        return newline + 1 - first;
    return io->input_ended ? len : 0;
}

static void update_events(struct client *client)
{
    struct nd_io *io = &client->io;
    if (nd_buffer_len(&io->output) > 0)
        nd_io_watch(io, UV_WRITABLE);
    else if (client->call.running)
        nd_io_watch(io, HANG_UP);
    else /* If there is no need to read, waiting to write resumes work on the next turn. */
        nd_io_watch(io, io->input_ended || request_len(io) > 0 ? UV_WRITABLE : UV_READABLE);
}

static void ignore_further_requests(struct nd_io *io)
{
    io->input.start = io->input.end;
    io->input_ended = true;
}

static int queue_line(struct client *client, const json_t *line, size_t max_unsent)
{
    struct nd_buffer *output = &client->io.output;
    if (nd_io_is_closed(&client->io))
        return -EPIPE;

    /* The first pass finds the line's length. A second pass is needed only if the line did not
     * fit. */
    size_t len = 0, room;
    do {
        char *at = (char *)nd_buffer_reserve(output, len + 1);
        room = output->capacity - output->end;
        len = at && line ? json_dumpb(line, at, room, ND_CONTROL_JSON) : 0;
        if (len == 0)
            return -ENOMEM;
        if (nd_buffer_len(output) + len >= max_unsent)
            return -ENOBUFS;
    } while (len >= room);

    output->data[output->end + len] = '\n';
    output->end += len + 1;
    update_events(client);
    return 0;
}

static void begin_call(struct client *client)
{
    client->call = (struct nd_control_call){ .running = true, .ctx = client->clients->ctx };
    client->io.holds++;
}

int nd_control_send(struct nd_control_call *call, json_t *line)
{
    assert(call->running);
    int ret = queue_line(client_of(call), line, ND_CONTROL_REPLY_MAX);
    json_decref(line);
    return ret;
}

void nd_control_finish(struct nd_control_call *call)
{
    assert(call->running);
    *call = (struct nd_control_call){ 0 };
    update_events(client_of(call));
    nd_io_release(&client_of(call)->io);
}

void nd_control_reply(struct nd_control_call *call, json_t *line)
{
    int ret = nd_control_send(call, line);
    if (ret < 0)
        nd_control_fail(call, "cannot send the reply: %s", strerror(-ret));
    else
        nd_control_finish(call);
}

void nd_control_fail(struct nd_control_call *call, const char *format, ...)
{
    char text[ERROR_TEXT_MAX];
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof(text), format, args);
    va_end(args);
    nd_scrub(text);

    /* An error line may exceed the limit on unsent output. If it cannot be queued, the connection
     * must end, or the client would mistake the next request's answer for the answer to this
     * request. */
    json_t *line = json_pack("{ss}", ND_CONTROL_KEY_ERROR, text);
    if (queue_line(client_of(call), line, SIZE_MAX) < 0)
        ignore_further_requests(&client_of(call)->io);
    json_decref(line);
    nd_control_finish(call);
}

void nd_control_retry(struct nd_control_call *call, const char *why)
{
    nd_control_reply(call,
                     json_pack("{ss sb}", ND_CONTROL_KEY_ERROR, why, ND_CONTROL_KEY_RETRY, true));
}

size_t nd_control_unsent(const struct nd_control_call *call)
{
    return nd_buffer_len(&client_of(call)->io.output);
}

void nd_control_watch(struct nd_control_call *call, const struct nd_control_watcher *watcher)
{
    assert(call->running);
    call->watcher = *watcher;
}

static void run_command(struct client *client, const json_t *request)
{
    const char *name = json_string_value(json_object_get(request, ND_CONTROL_KEY_COMMAND));
    if (!name) {
        nd_control_fail(&client->call, "a request is an object such as {\"command\":\"stats\"}");
        return;
    }

    const struct nd_control_command *command = client->clients->commands;
    while (command->name && strcmp(command->name, name) != 0)
        command++;

    if (command->name)
        command->run(client->call.ctx, &client->call, request);
    else
        nd_control_fail(&client->call, "unknown command \"%s\"", name);
}

static bool is_blank(const char *text, size_t len)
{
    while (len > 0 && text[len - 1] && strchr(" \t\r\n", text[len - 1]))
        len--;
    return len == 0;
}

static void run_request(struct client *client, size_t len)
{
    const char *text = (const char *)client->io.input.data + client->io.input.start;
    client->io.input.start += len;
    if (is_blank(text, len))
        return;

    json_error_t error;
    json_t *request = json_loadb(text, len, JSON_REJECT_DUPLICATES, &error);

    nd_list_remove(&client->link);
    nd_list_append(&client->clients->list, &client->link);

    begin_call(client);
    if (request)
        run_command(client, request);
    else
        nd_control_fail(&client->call, "the request is not JSON: %s", error.text);
    json_decref(request);
}

/* Takes at most one step for a client in each turn of the loop, and only after all output of the
 * previous step has been written. */
static void on_ready(struct nd_io *io, int events)
{
    struct client *client = ND_CONTAINER(io, struct client, io);
    struct nd_control_call *call = &client->call;
    size_t room = ND_CONTROL_REQUEST_MAX - nd_buffer_len(&io->input);

    if (events < 0 || io->watched == HANG_UP ||
        (io->watched == UV_READABLE ? nd_io_read(io, room, room) : nd_io_write(io)) < 0) {
        hang_up(client);
        return;
    }
    if (nd_buffer_len(&io->output) > 0)
        return;

    size_t len = request_len(io);
    if (call->running) {
        if (call->watcher.drained)
            call->watcher.drained(call->watcher.ctx, call);
    } else if (len > 0) {
        run_request(client, len);
    } else if (io->input_ended && nd_io_has_backlog(io)) {
        /* Wait for the client to read its answer. With the smallest send buffer, the socket becomes
         * writable again only when nearly everything has been read. */
        setsockopt(io->fd, SOL_SOCKET, SO_SNDBUF, &(int){ 0 }, sizeof(int));
    } else if (io->input_ended) {
        hang_up(client);
    } else if (nd_buffer_len(&io->input) == ND_CONTROL_REQUEST_MAX) {
        ignore_further_requests(io);
        begin_call(client);
        nd_control_fail(call, "the request is longer than %d bytes", ND_CONTROL_REQUEST_MAX);
    }
    nd_buffer_trim(&io->output);
    update_events(client);
}

/* Closes the longest idle client if the table is full. A client with unread output is never closed,
 * so the limit on clients also limits the memory that such output takes. */
static bool make_room(struct nd_control_clients *clients)
{
    if (clients->count < ND_CONTROL_MAX_CLIENTS)
        return true;

    ND_LIST_FOR_EACH (struct client, client, &clients->list, link) {
        if (!client->call.running && !nd_io_has_backlog(&client->io)) {
            hang_up(client);
            return true;
        }
    }
    return false;
}

void nd_control_clients_add(struct nd_control_clients *clients, uv_loop_t *loop, int fd)
{
    static const char busy[] = "{\"" ND_CONTROL_KEY_ERROR "\":\"too many control clients\"}\n";

    if (!make_room(clients)) {
        send(fd, busy, strlen(busy), MSG_NOSIGNAL);
        close(fd);
        return;
    }

    struct client *client = nd_io_new(sizeof(*client), loop, fd, on_ready);
    if (!client)
        return;
    client->clients = clients;
    nd_list_append(&clients->list, &client->link);
    clients->count++;
    update_events(client);
}

void nd_control_clients_close(struct nd_control_clients *clients, bool only_with_calls)
{
    ND_LIST_FOR_EACH (struct client, client, &clients->list, link) {
        if (only_with_calls && !client->call.running)
            continue;

        /* Try to deliver any queued answer first, since the daemon may be about to exit. */
        nd_io_write(&client->io);
        hang_up(client);
    }
}

int nd_control_call_fd(const struct nd_control_call *call)
{
    return client_of(call)->io.fd;
}

void *nd_control_call_ctx(const struct nd_control_call *call)
{
    return call->ctx;
}
