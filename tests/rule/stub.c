#include "stub.h"

#include <string.h>

/* glibc has no timeout for TCP, so the model gives up when a user would. */
#define TCP_PATIENCE_MS 30000

enum name_result {
    NAME_DENIED,
    NAME_SERVFAIL,
    NAME_FAILED,     /* silence, or any other error: the rest of the search list is skipped */
    NAME_NO_SERVERS, /* every port was closed: the search ends */
};

static void begin_name(struct stub *stub, unsigned step);
static void begin_try(struct stub *stub);

/* The search */

static void finish(struct stub *stub, int host)
{
    TRACE(&stub->path->events, "lookup %u ends at %s", stub->index,
          names_text(&stub->path->world->names, host));
    stub->outcome->host = host;
    stub->path->running--;
}

static void close_sockets(struct stub *stub)
{
    for (unsigned i = 0; i < SERVERS_MAX; i++)
        stub->sockets[i].id = 0;
}

static void leave_name(struct stub *stub)
{
    close_sockets(stub);
    stub->timer++;
    stub->outcome->steps[stub->step].ended_ms = stub->path->events.now_ms;
}

static void search_on(struct stub *stub, enum name_result result)
{
    const struct world *world = stub->path->world;
    unsigned last = world->suffix_count;
    bool was_as_typed = world->as_typed_first && stub->step == 0;
    stub->outcome->steps[stub->step].denied = result == NAME_DENIED;
    leave_name(stub);

    if (stub->step < last && (was_as_typed || result == NAME_DENIED || result == NAME_SERVFAIL))
        begin_name(stub, stub->step + 1);
    else if (stub->step < last && result == NAME_FAILED && !world->as_typed_first)
        begin_name(stub, last);
    else
        finish(stub, NAME_NONE);
}

/* One usable reply is enough, even if the other question got an error or nothing. */
static void use_replies(struct stub *stub)
{
    enum nd_rcode rcode = ND_NOERROR;
    for (unsigned i = 0; i < stub->usable_count; i++) {
        const struct response *reply = &stub->usable[i];
        if (reply->rcode == ND_NOERROR && reply->address_count) {
            leave_name(stub);
            finish(stub, reply->host);
            return;
        }
        rcode = rcode == ND_NOERROR ? reply->rcode : rcode;
    }

    if (rcode == ND_NOERROR || rcode == ND_NXDOMAIN)
        search_on(stub, NAME_DENIED);
    else if (rcode == ND_SERVFAIL && stub->buffered_rcode == ND_SERVFAIL)
        search_on(stub, NAME_SERVFAIL);
    else
        search_on(stub, NAME_FAILED);
}

/* The tries for one name */

static void try_next_server(struct stub *stub)
{
    if (++stub->nameserver == stub->path->nameserver_count) {
        stub->nameserver = 0;
        stub->attempt++;
    }

    /* After a switch to TCP, glibc tries only the remaining servers of the current round. */
    if (stub->over_tcp ? stub->nameserver > 0 : stub->attempt < stub->path->world->attempts)
        begin_try(stub);
    else if (!stub->reached_a_server)
        search_on(stub, NAME_NO_SERVERS);
    else
        search_on(stub, stub->buffered_rcode == ND_SERVFAIL ? NAME_SERVFAIL : NAME_FAILED);
}

static void send_question(struct stub *stub, bool aaaa)
{
    struct stub_socket *socket = &stub->sockets[stub->nameserver];
    if (!socket->id) {
        socket->id = ++stub->sockets_opened;
        socket->flow = (struct flow){ .tcp = stub->over_tcp };
        socket->unread_count = 0;
    }
    struct question question = { stub->path->world->hosts[stub->host].steps[stub->step], aaaa,
                                 false };
    stub->path->send(stub->path, stub, socket, question);
}

/* If only one of the two replies came, glibc suspects a middlebox. It asks the same server again
 * with one query at a time, and then also with a new socket for each query. */
static void on_timeout(const struct event *event)
{
    struct stub *stub = event->target;
    if (event->tag != stub->timer)
        return;

    stub->reached_a_server = true;
    if (stub->over_tcp) {
        leave_name(stub);
        finish(stub, NAME_NONE);
    } else if (!stub->usable_count) {
        try_next_server(stub);
    } else if (stub->mode == MODE_IN_TURN_REOPENING) {
        use_replies(stub);
    } else {
        if (++stub->mode == MODE_IN_TURN_REOPENING)
            close_sockets(stub);
        begin_try(stub);
    }
}

static bool is_passed_over(const struct response *reply)
{
    return reply->rcode == ND_SERVFAIL || reply->rcode == ND_NOTIMP || reply->rcode == ND_REFUSED ||
           reply->lame;
}

static void read_response(struct stub *stub, const struct response *response)
{
    if (response->kind != RESPONSE_MESSAGE) {
        /* Over TCP, only the last error counts. */
        if (stub->over_tcp)
            stub->reached_a_server = response->kind != RESPONSE_PORT_CLOSED;
        close_sockets(stub);
        try_next_server(stub);
        return;
    }

    stub->reached_a_server = true;
    if (stub->received[response->question.aaaa])
        return;
    stub->received[response->question.aaaa] = true;
    bool is_first = !stub->received[!response->question.aaaa];
    bool in_turn = stub->mode != MODE_TOGETHER && !stub->over_tcp;
    if (is_first)
        stub->buffered_rcode = response->rcode;

    if (!stub->over_tcp && is_passed_over(response)) {
        if (is_first && in_turn) {
            close_sockets(stub);
            try_next_server(stub);
            return;
        }
    } else if (!stub->over_tcp && response->truncated) {
        close_sockets(stub);
        stub->over_tcp = true;
        begin_try(stub);
        return;
    } else {
        stub->usable[stub->usable_count++] = *response;
    }

    if (!is_first && stub->usable_count) {
        use_replies(stub);
    } else if (!is_first) {
        try_next_server(stub);
    } else if (in_turn) {
        if (stub->mode == MODE_IN_TURN_REOPENING)
            close_sockets(stub);
        send_question(stub, true);
    }
}

/* A late reply waits in its socket until the stub comes back to that server. */
static void on_readable(const struct event *event)
{
    struct stub *stub = event->target;
    for (;;) {
        struct stub_socket *socket = &stub->sockets[stub->nameserver];
        if (!socket->id || !socket->unread_count)
            return;
        struct response response = socket->unread[0];
        memmove(socket->unread, socket->unread + 1, --socket->unread_count * sizeof(response));
        read_response(stub, &response);
    }
}

static unsigned try_ms(const struct stub *stub)
{
    if (stub->over_tcp)
        return TCP_PATIENCE_MS;
    unsigned seconds = stub->path->world->timeout_s << stub->nameserver;
    if (stub->nameserver > 0)
        seconds /= stub->path->nameserver_count;
    return ND_MAX(seconds, 1) * 1000;
}

static void begin_try(struct stub *stub)
{
    struct events *events = &stub->path->events;
    struct step *step = &stub->outcome->steps[stub->step];
    step->server = stub->nameserver;
    step->tries = stub->attempt + 1;
    stub->received[0] = stub->received[1] = false;
    stub->usable_count = 0;

    events_add(events, (struct event){ .due_ms = events->now_ms + try_ms(stub),
                                       .happen = on_timeout,
                                       .target = stub,
                                       .tag = ++stub->timer });
    send_question(stub, false);
    if (stub->mode == MODE_TOGETHER || stub->over_tcp)
        send_question(stub, true);
    if (stub->sockets[stub->nameserver].unread_count)
        events_add(events, (struct event){
                               .due_ms = events->now_ms, .happen = on_readable, .target = stub });
}

static void begin_name(struct stub *stub, unsigned step)
{
    stub->step = step;
    stub->outcome->steps[step] =
        (struct step){ .begun = true, .began_ms = stub->path->events.now_ms };
    stub->attempt = stub->nameserver = 0;
    stub->over_tcp = stub->reached_a_server = false;
    stub->buffered_rcode = ND_NOERROR;
    memset(stub->misses, 0, sizeof(stub->misses));
    begin_try(stub);
}

/* What the path calls */

static void on_start(const struct event *event)
{
    begin_name(event->target, event->tag);
}

void stub_start(struct stub *stub, struct path *path, unsigned index, const struct lookup *lookup,
                unsigned step, struct outcome *outcome)
{
    *stub = (struct stub){ .path = path, .outcome = outcome, .index = index, .host = lookup->host };
    *outcome = (struct outcome){ .host = NAME_NONE };
    path->running++;
    events_add(&path->events,
               (struct event){
                   .due_ms = lookup->start_ms, .happen = on_start, .target = stub, .tag = step });
}

static void on_delivery(const struct event *event)
{
    struct stub *stub = event->target;
    for (unsigned i = 0; i < SERVERS_MAX; i++) {
        struct stub_socket *socket = &stub->sockets[i];
        if (socket->id == event->tag && socket->unread_count < ND_LEN(socket->unread))
            socket->unread[socket->unread_count++] = event->response;
    }
    on_readable(event);
}

void stub_deliver(struct stub *stub, unsigned socket_id, const struct response *response,
                  uint64_t at_ms)
{
    events_add(&stub->path->events, (struct event){ .due_ms = at_ms,
                                                    .happen = on_delivery,
                                                    .target = stub,
                                                    .tag = socket_id,
                                                    .response = *response });
}
