/* The control protocol, which the daemon and neardnsctl share.
 *
 * A client writes to a Unix stream socket, one JSON object on each line. A request looks like
 * {"command":"stats"}, with any arguments as further members. Requests run one at a time, in order.
 * Each is answered with one or more JSON objects, one on each line. If a request fails, its last
 * line is {"error":"..."}. The daemon closes the connection once the client has shut down its
 * sending side and every request is answered.
 *
 * docs/control.md describes each command. */
#pragma once

#define ND_CONTROL_DEFAULT_PATH "/run/neardns/control"

/* The jansson flags for writing a line. Thirteen digits give a Unix time to the millisecond, and
 * hide floating-point rounding errors. */
#define ND_CONTROL_JSON (JSON_COMPACT | JSON_REAL_PRECISION(13))

#define ND_CONTROL_KEY_COMMAND "command"
#define ND_CONTROL_KEY_ERROR "error"
#define ND_CONTROL_KEY_RELOADED "reloaded"
#define ND_CONTROL_KEY_RETRY "retry" /* true beside an error: ask again on a new connection */

/* A daemon whose loop is stalled cannot answer, so neardnsctl reports this problem for it. */
#define ND_CONTROL_LOOP_STALLED "loop_stalled"
#define ND_CONTROL_LOOP_STALLED_ADVICE \
    "Look for a CPU limit, a starved node, swapping, or a process that was stopped."

/* The longest lines in each direction, with their newline. */
enum {
    ND_CONTROL_REQUEST_MAX = 4096,
    ND_CONTROL_REPLY_MAX = 1024 * 1024,
};
