/* Does random things to the daemons on a host, and checks the rules that README.md lists. */
#include <string.h>

#include "host.h"

#define TURN_MS 20
#define RUN_MS 90000
#define STANDBY_SERVES_MS 1000
#define NEWCOMER_SERVES_MS 8000
#define FLUSHES_MAX 256
#define CHANGES_MAX 256
#define BLOCKABLE 4 /* how many names are blocked and unblocked; clients ask for none of them */

struct run {
    struct host host;
    uint32_t oldest_allowed[NAMES]; /* the version after the last flush that has returned */
    /* the versions in a daemon that stopped cleanly, until another daemon serves */
    uint32_t last_had[NAMES];
    uint64_t unserved_ms, standby_idle_ms;

    struct flush {
        struct process *process;
        uint32_t versions[NAMES]; /* 0 for the names that it does not cover */
    } flushes[FLUSHES_MAX];
    size_t flush_count;

    /* For each name, its last block or unblock, if there has been one. */
    struct change {
        struct nd_override_change wait;
        bool blocks, is_confirmed;
    } changes[CHANGES_MAX], *last_change[BLOCKABLE];
    size_t change_count;
};

/* Counts what happened in all runs, so that the test cannot pass by doing nothing. */
static struct {
    unsigned long phases[ND_PHASES], flushes, changes, handed_over, restored;
} seen;

static struct run *run_of(const struct process *process)
{
    return ND_CONTAINER(process->host, struct run, host);
}

static void stall(struct process *process)
{
    static const uint32_t lengths_ms[] = { 600, 2000, 6000, 18000 };
    uint32_t length_ms = lengths_ms[host_draw(process->host, ND_LEN(lengths_ms))];
    process_trace(process, "stalls for %u ms", length_ms);
    process->stalled_until_ms = process->host->now_ms + length_ms;
}

static void check_has(struct process *process, const uint32_t *versions, unsigned long *count)
{
    for (unsigned name = 0; name < NAMES; name++) {
        host_require(process->host,
                     !versions[name] ||
                         name_version_in(&process->core, name, process->host->now_ms),
                     "no entry is lost");
        *count += versions[name] != NO_VERSION;
    }
}

static void check_expiries(struct process *process)
{
    for (unsigned name = 0; name < NAMES; name++)
        host_require(process->host,
                     !process->offered[name] ||
                         name_expiry_in(&process->core, name) >= process->offered_expiry_ms[name],
                     "a hand-over ages no entry");
}

static void on_entered(struct process *process, enum nd_phase from)
{
    struct run *run = run_of(process);
    enum nd_phase phase = process->life.phase;
    seen.phases[phase]++;

    if (from == ND_TAKING_OVER && phase == ND_SERVING) {
        check_has(process, process->offered, &seen.handed_over);
        check_expiries(process);
        if (!run->host.was_erased)
            check_has(process, run->last_had, &seen.restored);
    }
    if (nd_phase_tasks[phase].answers)
        memset(run->last_had, 0, sizeof(run->last_had));
    if (from == ND_DRAINING && phase == ND_DONE && !process->disk.has_failed) {
        run->host.was_erased = false;
        for (unsigned name = 0; name < NAMES; name++)
            run->last_had[name] = name_version_in(&process->core, name, run->host.now_ms);
    }
}

/* This is also called when a process ends, but the client does not take that for success. */
static void on_flushed(void *ctx, ND_UNUSED size_t entries)
{
    const struct flush *flush = ctx;
    const struct nd_life *life = &flush->process->life;
    if (!flush->process->pid || life->saver.flush_error || !nd_phase_tasks[life->phase].has_control)
        return;

    struct run *run = run_of(flush->process);
    process_trace(flush->process, "has flushed");
    seen.flushes++;
    for (unsigned name = 0; name < NAMES; name++)
        run->oldest_allowed[name] = ND_MAX(run->oldest_allowed[name], flush->versions[name]);
}

/* The upstream's data changes first, so that flushed data can be told from what is fetched again.
 */
static void flush(struct process *process)
{
    struct run *run = run_of(process);
    if (!nd_phase_tasks[process->life.phase].has_control || run->flush_count == FLUSHES_MAX)
        return;

    struct flush *flush = &run->flushes[run->flush_count++];
    struct nd_selection names = { .with_subtree = !host_draw(&run->host, 3) };
    struct nd_key key;
    name_key(host_draw(&run->host, NAMES), &key);
    if (!names.with_subtree)
        nd_name_set(&names.name, key.question);

    flush->process = process;
    for (unsigned name = 0; name < NAMES; name++)
        if (names.with_subtree || name == name_of(&key))
            flush->versions[name] = ++run->host.versions[name];
    int ret = nd_life_flush(&process->life, &names, on_flushed, flush, run->host.now_ms);
    process_trace(process, "is told to flush %s: %d", nd_name_text(names.name.wire).s, ret);
}

static struct nd_override block_of(unsigned name)
{
    return (struct nd_override){ { { 2, 'b', '0' + name } }, ND_BLOCK, .ends_ms = ND_NEVER };
}

static void on_changed(struct nd_override_change *wait, int error)
{
    ND_CONTAINER(wait, struct change, wait)->is_confirmed = error == 0;
    seen.changes += error == 0;
}

static void block_or_unblock(struct process *process)
{
    struct run *run = run_of(process);
    if (!nd_phase_tasks[process->life.phase].has_control || run->change_count == CHANGES_MAX)
        return;

    unsigned name = host_draw(&run->host, BLOCKABLE);
    struct nd_override block = block_of(name);
    struct change *change = &run->changes[run->change_count++];
    *change =
        (struct change){ .wait.done = on_changed,
                         .blocks = !nd_overrides_get(nd_resolver_overrides(process->core.resolver),
                                                     ND_BLOCK, block.name.wire) };

    int ret = nd_life_override(&process->life, change->blocks ? ND_SET_OVERRIDE : ND_LIFT_OVERRIDE,
                               &block, &change->wait, run->host.now_ms);
    process_trace(process, "is told to %sblock b%u: %d", change->blocks ? "" : "un", name, ret);
    if (ret == 0)
        run->last_change[name] = change;
}

static void meddle(struct host *host)
{
    struct process *process = &host->processes[host_draw(host, 4)];
    unsigned choice = host_draw(host, 14);
    if (choice < 3) {
        host_start_process(host);
    } else if (choice == 3 && process->pid) {
        process_trace(process, "is killed");
        process_kill(process);
    } else if (!process->pid || process_is_stalled(process)) {
        return;
    } else if (choice < 6) {
        process_trace(process, "gets SIGTERM");
        nd_life_stop(&process->life, host->now_ms);
    } else if (choice == 6) {
        stall(process);
    } else if (choice == 7 && nd_phase_tasks[process->life.phase].reloads) {
        process_configure(process);
    } else {
        EACH_PROCESS (other, host)
            if (!process_is_stalled(other))
                (choice < 12 ? flush : block_or_unblock)(other);
    }
}

static void check_flushed_data(struct process *process)
{
    const struct run *run = run_of(process);
    for (unsigned name = 0; name < NAMES; name++) {
        uint32_t version = name_version_in(&process->core, name, run->host.now_ms);
        host_require(&run->host, version == NO_VERSION || version >= run->oldest_allowed[name],
                     "flushed data never returns");
    }
}

static void check_overrides(const struct process *process)
{
    const struct nd_overrides *table = nd_resolver_overrides(process->core.resolver);
    for (unsigned name = 0; name < BLOCKABLE; name++) {
        const struct change *last = run_of(process)->last_change[name];
        bool is_blocked = nd_overrides_get(table, ND_BLOCK, block_of(name).name.wire);
        host_require(process->host,
                     last ? !last->is_confirmed || last->blocks == is_blocked : !is_blocked,
                     "a block or unblock is never undone");
    }
}

/* A daemon that serves other sockets learns of a command only after the command has returned, so it
 * is not checked while it has packets to read. */
static void check_commands_hold(struct process *process)
{
    if (!nd_phase_tasks[process->life.phase].has_control && process_has_mail(process))
        return;
    check_flushed_data(process);
    check_overrides(process);
}

static void check_service(struct run *run)
{
    unsigned in_control = 0, answering = 0, willing = 0, standing_by = 0, stalled = 0;
    EACH_PROCESS (process, &run->host) {
        const struct nd_phase_tasks *duties = &nd_phase_tasks[process->life.phase];
        in_control += duties->has_control;
        answering += duties->answers;
        willing += !duties->stopping;
        standing_by += process->life.phase == ND_STANDING_BY;
        stalled += process_is_stalled(process);
    }

    bool is_unserved = !answering && !stalled;
    run->unserved_ms = is_unserved && willing ? run->unserved_ms + TURN_MS : 0;
    run->standby_idle_ms = is_unserved && standing_by ? run->standby_idle_ms + TURN_MS : 0;
    host_require(&run->host, in_control <= 1, "one daemon has the control socket");
    host_require(&run->host, run->standby_idle_ms <= STANDBY_SERVES_MS, "a standby serves");
    host_require(&run->host, run->unserved_ms <= NEWCOMER_SERVES_MS, "a newcomer serves");
}

/* Returns whether any daemon is between two steady phases. */
static bool run_turn(struct run *run)
{
    bool is_changing = false;
    run->host.now_ms += TURN_MS;
    EACH_PROCESS (process, &run->host) {
        if (process_is_stalled(process))
            continue;
        if (nd_phase_tasks[process->life.phase].answers) {
            check_commands_hold(process);
            if (!host_draw(&run->host, 3))
                process_ask(process, host_draw(&run->host, NAMES));
        }
        process_run(process);
        is_changing |= process->life.phase == ND_OFFERING || process->life.stopping_ms;
    }
    check_service(run);
    return is_changing;
}

static void run_seed(uint64_t seed, bool is_traced)
{
    static struct run run;
    struct host *host = &run.host;
    run = (struct run){ .host = {
                            CORE_START_MS, { { seed, 0 }, 0 }, is_traced, .entered = on_entered } };
    host->disk_failure_percent = host_draw(host, 4) ? 0 : 10;
    host->padding = host_draw(host, 8) ? 0 : 60000;
    for (unsigned name = 0; name < NAMES; name++)
        host->versions[name] = 1;

    host_start_process(host);
    while (host->now_ms < CORE_START_MS + RUN_MS)
        if (!host_draw(host, run_turn(&run) ? 4 : 25))
            meddle(host);
    host_deinit(host);
}

int main(int argc, char **argv)
{
    uint64_t first = argc > 1 ? strtoull(argv[1], NULL, 10) : 1;
    uint64_t count = argc > 2 ? strtoull(argv[2], NULL, 10) : 1;
    for (uint64_t seed = first; seed < first + count; seed++)
        run_seed(seed, argc <= 2);

    bool met_all = seen.flushes && seen.changes && seen.handed_over && seen.restored;
    for (int phase = ND_SERVING; phase < ND_PHASES; phase++)
        met_all &= seen.phases[phase] > 0;
    printf("%lu hand-overs passed %lu entries, restarts kept %lu, and %lu flushes and %lu blocks "
           "or unblocks returned\n",
           seen.phases[ND_STANDING_BY], seen.handed_over, seen.restored, seen.flushes,
           seen.changes);
    return met_all || count < 100 ? EXIT_SUCCESS : EXIT_FAILURE;
}
