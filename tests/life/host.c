#include "host.h"

#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <string.h>

#define LINK_BUFFER_BYTES (128 << 10)
#define PACKET_COST 768 /* of kernel memory, besides its bytes */

struct packet {
    struct nd_list link;
    struct end *passed; /* or NULL */
    uint8_t kind;
    size_t len;
    uint8_t payload[];
};

struct reply {
    struct nd_list link;
    struct nd_exchange exchange;
    uint32_t version, delay_ms;
    uint64_t due_ms;
};

/* The process whose code is running. It is global because the log's callback has no context. */
static struct process *current;

static void *allocate(size_t size)
{
    return calloc(1, size) ?: (abort(), NULL);
}

static void trace(const struct process *process, const char *format, va_list args)
{
    if (!process->host->is_traced)
        return;
    printf("%6" PRIu64 " daemon %u: ", process->host->now_ms - CORE_START_MS, process->pid);
    vprintf(format, args);
    putchar('\n');
}

void process_trace(const struct process *process, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    trace(process, format, args);
    va_end(args);
}

static void on_log(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    trace(current, format, args);
    va_end(args);
}

void host_require(const struct host *host, bool holds, const char *rule)
{
    if (holds)
        return;
    printf("seed %" PRIu64 ", at %" PRIu64 " ms, broken: %s\n", host->random.secret.k0,
           host->now_ms - CORE_START_MS, rule);
    fflush(stdout);
    abort();
}

/* Links */

static void release_end(struct end *end);

static void free_packet(struct packet *packet)
{
    nd_list_remove(&packet->link);
    if (packet->passed)
        release_end(packet->passed);
    free(packet);
}

static void release_end(struct end *end)
{
    if (--end->holders > 0)
        return;
    if (end->peer)
        end->peer->peer = NULL;
    ND_LIST_FOR_EACH (struct packet, packet, &end->packets, link)
        free_packet(packet);
    free(end);
}

static int open_fd(struct process *process, struct end *end)
{
    int fd = 0;
    while (process->fds[fd].end)
        host_require(process->host, ++fd < FDS_MAX, "descriptors are bounded");
    process->fds[fd].end = end;
    nd_list_init(&process->fds[fd].unsent);
    end->holders++;
    return fd;
}

static void on_close(void *ctx, int fd)
{
    struct process *process = ctx;
    ND_LIST_FOR_EACH (struct packet, packet, &process->fds[fd].unsent, link)
        free_packet(packet);
    release_end(ND_MOVE(process->fds[fd].end));
}

static void send_queued(struct process *process, int fd)
{
    struct end *peer = process->fds[fd].end->peer;
    ND_LIST_FOR_EACH (struct packet, packet, &process->fds[fd].unsent, link) {
        if (!peer) {
            free_packet(packet);
        } else if (peer->bytes < LINK_BUFFER_BYTES) {
            nd_list_remove(&packet->link);
            nd_list_append(&peer->packets, &packet->link);
            peer->bytes += PACKET_COST + packet->len;
        }
    }
}

static void on_send_packet(void *ctx, int fd, struct nd_packet sent)
{
    struct process *process = ctx;
    struct packet *packet = allocate(sizeof(*packet) + sent.len);
    packet->kind = sent.kind;
    packet->len = sent.len;
    if (sent.len)
        memcpy(packet->payload, sent.payload, sent.len);
    if (sent.has_fd) {
        packet->passed = process->fds[sent.fd].end;
        packet->passed->holders++;
    }
    nd_list_append(&process->fds[fd].unsent, &packet->link);
    send_queued(process, fd);
}

static size_t on_backlog(void *ctx, int fd)
{
    size_t bytes = 0;
    ND_LIST_FOR_EACH (struct packet, packet, &((struct process *)ctx)->fds[fd].unsent, link)
        bytes += 1 + packet->len;
    return bytes;
}

static void read_link(struct process *process, int fd)
{
    struct end *end = process->fds[fd].end;
    struct packet *packet = ND_LIST_FIRST(&end->packets, struct packet, link);
    if (!packet) {
        if (!end->peer)
            nd_life_closed(&process->life, fd, process->host->now_ms);
        return;
    }

    end->bytes -= PACKET_COST + packet->len;
    nd_list_remove(&packet->link);
    struct nd_packet received = { packet->kind, packet->payload, packet->len, packet->passed,
                                  packet->passed ? open_fd(process, packet->passed) : -1 };
    nd_life_received(&process->life, fd, &received, process->host->now_ms);
    free_packet(packet);
}

bool process_has_mail(const struct process *process)
{
    for (int fd = 0; fd < FDS_MAX; fd++)
        if (process->fds[fd].end && !nd_list_empty(&process->fds[fd].end->packets))
            return true;
    return false;
}

static void on_adopt(ND_UNUSED void *ctx, ND_UNUSED enum nd_packet_kind kind, ND_UNUSED int fd)
{
}

static int grant_link(struct process *old, struct process *new)
{
    struct end *ends[2] = { allocate(sizeof(struct end)), allocate(sizeof(struct end)) };
    for (int i = 0; i < 2; i++) {
        ends[i]->peer = ends[1 - i];
        nd_list_init(&ends[i]->packets);
    }
    for (unsigned name = 0; name < NAMES; name++) {
        new->offered[name] = name_version_in(&old->core, name, old->host->now_ms);
        new->offered_expiry_ms[name] = ND_MIN(name_expiry_in(&old->core, name), old->host->now_ms);
    }

    /* The old daemon replies before it begins its offer, so the new daemon may go on first. It
     * cannot read the offer before the offer is made. */
    int fd = open_fd(new, ends[1]);
    current = old;
    old->late_ms = host_draw(old->host, 2);
    new->stalled_until_ms = ND_MAX(new->stalled_until_ms, old->host->now_ms + old->late_ms);
    nd_life_offer(&old->life, open_fd(old, ends[0]), old->host->now_ms);
    old->late_ms = 0;
    current = new;
    return fd;
}

/* A request waits for as long as any process holds the control socket. */
static int on_ask(void *ctx)
{
    struct process *new = ctx;
    host_require(new->host, !new->is_confined, "a daemon needs privileges to ask");
    int ret = -ENOENT;
    memset(new->offered, 0, sizeof(new->offered));

    EACH_PROCESS (old, new->host) {
        if (old->life.takeover.state == ND_TAKEOVER_ASKING)
            continue;
        if (nd_phase_tasks[old->life.phase].has_control && !process_is_stalled(old) &&
            nd_life_can_offer(&old->life) == 0)
            return grant_link(old, new);
        ret = -EAGAIN;
    }
    return ret;
}

/* The disk */

static void set_file(struct file **place, struct file *file)
{
    if (file)
        file->holders++;
    if (*place && --(*place)->holders == 0) {
        nd_buffer_deinit(&(*place)->bytes);
        free(*place);
    }
    *place = file;
}

static void on_disk(void *ctx, enum nd_disk_job job, const uint8_t *bytes, size_t len)
{
    struct process *process = ctx;
    host_require(process->host, !process->disk.is_running, "the disk has one job at a time");
    process->disk.is_running = true;
    process->disk.job = job;
    process->disk.bytes = bytes;
    process->disk.len = len;
}

static int run_disk_job(struct process *process)
{
    struct host *host = process->host;
    enum nd_disk_job job = process->disk.job;
    bool is_ours = host->draft == process->disk.file;

    /* Removing a file needs no space, so the draft goes even if the job then fails. */
    if (job == ND_DISK_CREATE || job == ND_DISK_ERASE || (job == ND_DISK_DISCARD && is_ours))
        set_file(&host->draft, NULL);
    if (host_draw(host, 100) < host->disk_failure_percent)
        return -EIO;

    if (job == ND_DISK_CREATE) {
        set_file(&process->disk.file, allocate(sizeof(struct file)));
        set_file(&host->draft, process->disk.file);
    } else if (job == ND_DISK_ERASE) {
        set_file(&host->snapshot, NULL);
        host->was_erased = true;
    } else if (job != ND_DISK_DISCARD) {
        struct nd_buffer *bytes = &process->disk.file->bytes;
        memcpy(nd_buffer_reserve(bytes, process->disk.len), process->disk.bytes, process->disk.len);
        bytes->end += process->disk.len;
    }

    if (job == ND_DISK_COMMIT) {
        if (!is_ours)
            return -ESTALE;
        set_file(&host->snapshot, host->draft);
        set_file(&host->draft, NULL);
    }
    return 0;
}

static void on_save_overrides(void *ctx, const uint8_t *bytes, size_t len)
{
    struct process *process = ctx;
    EACH_PROCESS (other, process->host)
        host_require(process->host, !other->overrides.bytes, "the overrides have one writer");
    process->overrides.bytes = bytes;
    process->overrides.len = len;
}

static int write_overrides(struct process *process)
{
    struct host *host = process->host;
    const uint8_t *bytes = ND_MOVE(process->overrides.bytes);
    size_t len = process->overrides.len;
    if (host_draw(host, 100) < host->disk_failure_percent)
        return -EIO;

    set_file(&host->overrides, len ? allocate(sizeof(struct file)) : NULL);
    if (len) {
        memcpy(nd_buffer_reserve(&host->overrides->bytes, len), bytes, len);
        host->overrides->bytes.end = len;
    }
    return 0;
}

static int on_prepare(void *ctx, bool taking_over)
{
    struct process *process = ctx;
    const struct file *snapshot = process->host->snapshot, *overrides = process->host->overrides;
    if (overrides)
        host_require(process->host,
                     nd_override_store_load(&process->life.override_store, overrides->bytes.data,
                                            overrides->bytes.end) == 0,
                     "the file of overrides is whole");
    if (!taking_over && snapshot)
        host_require(process->host,
                     nd_dump_load(&process->life.cx, snapshot->bytes.data, snapshot->bytes.end) ==
                         0,
                     "a snapshot is whole");
    return process->has_own_sockets ? ND_HAS_OWN_SOCKETS : ND_SHARES_SOCKETS;
}

static int on_confine(void *ctx)
{
    struct process *process = ctx;
    process->is_confined = true;
    return 0;
}

/* The upstream */

static void on_send_query(void *ctx, const struct nd_exchange *exchange)
{
    struct process *process = ctx;
    struct host *host = process->host;
    unsigned name = name_of(&exchange->key);
    struct reply *reply = allocate(sizeof(*reply));
    reply->exchange = *exchange;
    reply->version = name < NAMES ? host->versions[name] : NO_VERSION;
    reply->delay_ms = name % 4 == 1 && !exchange->is_probe ? 2000 : 20;
    reply->due_ms = host->now_ms + reply->delay_ms;
    nd_list_append(&process->replies, &reply->link);
}

static void read_replies(struct process *process)
{
    static uint8_t msg[ND_MESSAGE_MAX];
    struct host *host = process->host;

    ND_LIST_FOR_EACH (struct reply, reply, &process->replies, link) {
        if (host->now_ms < reply->due_ms)
            continue;
        const struct nd_key *key = &reply->exchange.key;
        struct nd_result result = { .msg = msg, .elapsed_us = reply->delay_ms * 1000 };
        result.len =
            name_write_reply(key, reply->version, name_of(key) % 3 ? 0 : host->padding, msg);
        nd_resolver_result(process->core.resolver, &reply->exchange, &result, host->now_ms);
        nd_list_remove(&reply->link);
        free(reply);
    }
}

/* Processes */

static void on_reply(ND_UNUSED void *ctx, ND_UNUSED const struct nd_reply *reply)
{
}

static void on_notice(ND_UNUSED void *ctx, ND_UNUSED const struct nd_notice *notice)
{
}

static void on_stored(void *ctx, struct nd_entry *entry, ND_UNUSED uint64_t servable_until_ms)
{
    nd_life_stored(&((struct process *)ctx)->life, entry);
}

static struct nd_moment on_moment(void *ctx)
{
    const struct process *process = ctx;
    uint64_t now_ms = process->host->now_ms + process->late_ms;
    return (struct nd_moment){ now_ms, now_ms, now_ms, "one boot" };
}

static void on_enter(void *ctx, enum nd_phase from, enum nd_phase to)
{
    struct process *process = ctx;
    process_trace(process, "enters phase %d", to);
    process->host->entered(process, from);
}

/* Reloads the settings. The first server stays the same, so the reload drops no entries. */
void process_configure(struct process *process)
{
    struct nd_zone_options root = core_zone(".");
    root.max_ttl_s = 5 + host_draw(process->host, 20);
    root.server_count = 1 + host_draw(process->host, 2);
    root.servers[0] = core_address(0);
    root.servers[1] = core_address(1);
    if (nd_resolver_configure(process->core.resolver, &root, 1, process->host->now_ms) < 0)
        abort();
}

void host_start_process(struct host *host)
{
    struct process *process = host->processes;
    while (process->pid)
        if (++process == host->processes + PROCESSES_MAX)
            return;

    *process = (struct process){ host, ++host->last_pid, .has_own_sockets = !host_draw(host, 10) };
    process_trace(process, "starts%s", process->has_own_sockets ? " with its own sockets" : "");
    nd_list_init(&process->replies);
    core_init(&process->core, 8 << 20, process->pid,
              &(struct nd_resolver_io){ process, on_reply, on_send_query, on_notice, on_stored });
    process_configure(process);

    struct nd_life_io io = { process,    on_log,     on_moment,         on_enter, on_ask,
                             on_prepare, on_confine, on_adopt,          on_close, on_send_packet,
                             on_backlog, on_disk,    on_save_overrides, NULL };
    nd_life_init(&process->life,
                 (struct nd_life_context){ process->core.resolver, process->core.cache,
                                           &process->core.stats, io, host->now_ms });
    process->life.saver.has_disk = true;
}

void process_ask(struct process *process, unsigned name)
{
    struct nd_key key;
    uint8_t msg[ND_QUERY_WRITE_MAX];
    name_key(name, &key);
    struct nd_client client = { .addr = core_address(100) };
    nd_resolver_query(process->core.resolver, &client, msg, nd_query_write(&key, 0, true, msg),
                      process->host->now_ms);
}

void process_kill(struct process *process)
{
    process->pid = 0;
    core_deinit(&process->core);
    nd_life_deinit(&process->life);
    for (int fd = 0; fd < FDS_MAX; fd++)
        host_require(process->host, !process->fds[fd].end, "no descriptor is lost");
    ND_LIST_FOR_EACH (struct reply, reply, &process->replies, link)
        free(reply);
    set_file(&process->disk.file, NULL);
}

/* How much a process does in one turn is random, so that other processes can act in between. */
void process_run(struct process *process)
{
    struct host *host = process->host;
    current = process;

    for (int fd = 0; fd < FDS_MAX; fd++) {
        if (process->fds[fd].end)
            send_queued(process, fd);
        for (unsigned n = 1 + host_draw(host, 6); n > 0 && process->fds[fd].end; n--)
            read_link(process, fd);
    }
    if (process->disk.is_running && host_draw(host, 3)) {
        int error = run_disk_job(process);
        process->disk.is_running = false;
        process->disk.has_failed |= error < 0;
        nd_life_disk_done(&process->life, error, host->now_ms);
    }

    if (process->overrides.bytes && host_draw(host, 3))
        nd_override_store_disk_done(&process->life.override_store, write_overrides(process));

    read_replies(process);
    if (nd_resolver_next_ms(process->core.resolver) <= host->now_ms)
        nd_resolver_tick(process->core.resolver, host->now_ms);
    nd_life_step(&process->life, host->now_ms);
    if (process->life.phase == ND_DONE)
        process_kill(process);
}

void host_deinit(struct host *host)
{
    EACH_PROCESS (process, host)
        process_kill(process);
    set_file(&host->snapshot, NULL);
    set_file(&host->draft, NULL);
    set_file(&host->overrides, NULL);
}
