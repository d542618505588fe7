/* A simulated host: processes with descriptors, links between them, one disk and one upstream. */
#pragma once

#include "life/life.h"
#include "names.h"
#include "util/random.h"

#define PROCESSES_MAX 6
#define FDS_MAX 32

/* One end of a link. Packets wait here to be read. */
struct end {
    struct end *peer; /* NULL once that end is closed everywhere */
    unsigned holders;
    struct nd_list packets;
    size_t bytes;
};

struct file {
    unsigned holders;
    struct nd_buffer bytes;
};

struct process {
    struct host *host;
    unsigned pid; /* 0 if this slot is free */
    struct core core;
    struct nd_life life;
    uint64_t stalled_until_ms;
    bool has_own_sockets, is_confined;

    struct {
        struct end *end;
        struct nd_list unsent;
    } fds[FDS_MAX];
    struct nd_list replies; /* on their way from the upstream */

    struct {
        bool is_running;
        enum nd_disk_job job;
        const uint8_t *bytes;
        size_t len;
        struct file *file;
        bool has_failed; /* a job has failed at some time */
    } disk;

    struct {
        const uint8_t *bytes; /* NULL unless they are being written */
        size_t len;
    } overrides;

    /* Each name's version and expiry in the old daemon when this daemon asked to take over. A later
     * expiry counts as that moment, since this daemon's settings may shorten a TTL. */
    uint32_t offered[NAMES];
    uint64_t offered_expiry_ms[NAMES];

    unsigned late_ms; /* how long after the host's time the process now reads the clock */
};

struct host {
    uint64_t now_ms;
    struct nd_random random;
    bool is_traced;
    unsigned last_pid;
    struct process processes[PROCESSES_MAX];

    struct file *snapshot, *draft, *overrides;
    unsigned disk_failure_percent;
    bool was_erased; /* a daemon could not save after a flush, and so removed the snapshot */

    uint32_t versions[NAMES];
    size_t padding; /* bytes added to every third name's answer */

    /* Called once a process has entered a phase. */
    void (*entered)(struct process *process, enum nd_phase from);
};

#define EACH_PROCESS(each, host)                                 \
    for (__typeof__(struct process) *(each) = (host)->processes; \
         (each) < (host)->processes + PROCESSES_MAX; (each)++)   \
        if ((each)->pid)

static inline uint32_t host_draw(struct host *host, uint32_t bound)
{
    return nd_random_below(&host->random, bound);
}

static inline bool process_is_stalled(const struct process *process)
{
    return process->host->now_ms < process->stalled_until_ms;
}

ND_PRINTF(2) void process_trace(const struct process *process, const char *format, ...);

/* Aborts the run, with its seed, unless the rule holds. */
void host_require(const struct host *host, bool holds, const char *rule);

/* Does nothing if the host is full. */
void host_start_process(struct host *host);

void process_configure(struct process *process);
void process_ask(struct process *process, unsigned name);

/* Runs one turn of the process's event loop, after which the process may have exited. */
void process_run(struct process *process);

/* Whether a packet waits to be read. */
bool process_has_mail(const struct process *process);

void process_kill(struct process *process);
void host_deinit(struct host *host);
