/* The control socket. It runs commands from a table for local clients, and never blocks. */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stddef.h>
#include <uv.h>

#include "control/protocol.h"
#include "util/macro.h"

#define ND_CONTROL_MAX_CLIENTS 32

struct nd_control;

/* A call is one request that is being answered. The command must end it exactly once, immediately
 * or later, with nd_control_reply, nd_control_fail, nd_control_retry or nd_control_finish. The call
 * stays valid until then, even if the client has gone or the nd_control has been freed. No function
 * that takes a call runs a callback before it returns. */
struct nd_control_call;

struct nd_control_command {
    const char *name;

    /* The request is a JSON object, and is borrowed until this function returns. */
    void (*run)(void *ctx, struct nd_control_call *call, const json_t *request);
};

/* Listens at `path`, with mode 0660. Creates missing directories, and replaces a socket file that
 * no process listens on. If `fd` is not -1, it is used as the listening socket instead. The table
 * of commands ends with a NULL name, and must outlive the result. Returns 0, -EADDRINUSE if another
 * process listens at the path, -ENOTSOCK if another kind of file is there, or another negative
 * errno. */
int nd_control_new(uv_loop_t *loop, const char *path, int fd,
                   const struct nd_control_command *commands, void *ctx, struct nd_control **out);

/* Closes every connection, and removes the socket file unless the socket is paused or the file has
 * been replaced. The memory is freed when the loop next runs. Accepts NULL. */
void nd_control_free(struct nd_control *control);

/* While paused, the daemon accepts no connections and leaves the socket file alone, so that another
 * daemon can use the socket. Pausing closes the connections that have a call running. */
void nd_control_pause(struct nd_control *control, bool paused);

/* These return the listening socket and a call's connection. The caller must not close either. */
int nd_control_fd(const struct nd_control *control);
int nd_control_call_fd(const struct nd_control_call *call);

/* Returns the `ctx` that was passed to the call's command. */
void *nd_control_call_ctx(const struct nd_control_call *call);

/* Ends a call with a last line, and takes over the reference to `line`. If `line` is NULL, as
 * jansson returns when memory is short, an error is sent instead. */
void nd_control_reply(struct nd_control_call *call, json_t *line);

/* Ends a call with {"error":"..."}. */
void nd_control_fail(struct nd_control_call *call, const char *format, ...) ND_PRINTF(2);

/* Ends a call with {"error":why,"retry":true}, which makes neardnsctl reconnect and ask again. */
void nd_control_retry(struct nd_control_call *call, const char *why);

/* Ends a call without another line. */
void nd_control_finish(struct nd_control_call *call);

/* Queues one line of a longer answer, and takes over the reference to `line`. Returns 0, or drops
 * the line and returns -ENOBUFS if more than ND_CONTROL_REPLY_MAX bytes would be unsent, -EPIPE if
 * the client has gone, or -ENOMEM if memory is short or `line` is NULL. */
int nd_control_send(struct nd_control_call *call, json_t *line);

/* Returns the number of queued bytes that have not yet been written to the client's socket. */
size_t nd_control_unsent(const struct nd_control_call *call);

/* Callbacks for a running call. Either may be NULL, and either may end the call. Neither is called
 * after the call has ended. */
struct nd_control_watcher {
    /* Called when all queued output has been written, at most once in each turn of the loop. A
     * command that sends a long answer in slices from here lets other work run in between. */
    void (*drained)(void *ctx, struct nd_control_call *call);

    /* Called when the connection has closed, from either side. The call must still be ended. */
    void (*closed)(void *ctx, struct nd_control_call *call);

    void *ctx;
};

/* Sets the callbacks of a call that continues after its command returns. Copies the watcher. */
void nd_control_watch(struct nd_control_call *call, const struct nd_control_watcher *watcher);
