#include "kernel/kernel.h"

#include <errno.h>
#include <string.h>

#include "kernel/flows.h"
#include "kernel/pods.h"
#include "kernel/program.h"
#include "kernel/tallies.h"
#include "util/clock.h"
#include "util/macro.h"
#include "util/random.h"
#include "wire/name.h"

/* When fewer than LITTLE_ROOM slots are free, each collection looks at SWEEP_SLOTS slots, and
 * withdraws the answers that have been idle for over IDLE_S. */
#define LITTLE_ROOM (ND_KERNEL_ANSWERS / 16)
#define IDLE_S 5
#define SWEEP_SLOTS 256

/* Each published entry has a slot, where the program counts its hits. */
struct nd_kernel {
    struct nd_program program;
    struct nd_flows flows;
    struct nd_pods pods;

    struct nd_stats *stats;
    struct nd_kernel_events events;
    /* An answer could not be removed, so the program never gets a lease again. */
    bool removal_failed;

    size_t free_count, sweep_slot;
    uint16_t free_slots[ND_KERNEL_ANSWERS];
    struct nd_tallies tallies; /* also holds the table of slots */
};

static bool make_key(const struct nd_entry *entry, struct nd_kernel_key *out)
{
    struct nd_key key;
    nd_answer_key(&entry->answer, &key);
    size_t name_len = key.len - sizeof(out->type_and_class);
    if (name_len > sizeof(out->name))
        return false;

    *out = (struct nd_kernel_key){ .bits = key.bits };
    memcpy(out->name, key.question, name_len);
    memcpy(&out->type_and_class, key.question + name_len, sizeof(out->type_and_class));
    return true;
}

static bool make_answer(const struct nd_entry *entry, uint64_t until_ms,
                        struct nd_kernel_answer *out)
{
    const struct nd_answer *answer = &entry->answer;
    size_t start = nd_name_len(answer->body) + 4;
    if (ND_HEADER_SIZE + answer->len > ND_UDP_PLAIN_MAX)
        return false;

    *out = (struct nd_kernel_answer){
        .expires_ms = until_ms,
        .flags = answer->flags,
        .len = answer->len - start,
        .turn = entry->turn,
    };
    memcpy(out->counts, answer->counts, sizeof(out->counts));
    memcpy(out->records, answer->body + start, out->len);

    for (size_t at = start; at < answer->len; at = nd_answer_skip_data(answer->body, at)) {
        if (out->record_count == ND_KERNEL_RECORDS_MAX)
            return false;
        at = nd_answer_skip_name(answer->body, at);
        out->ttl_at[out->record_count++] = at + 4 - start;
    }
    if (nd_answer_rotates(answer)) {
        out->address_count = answer->address_count;
        out->address_size = nd_get16(answer->body + answer->address_at - 2);
        out->address_at = answer->address_at - start;
    }
    return true;
}

/* The program finds an answer's head first and then its tail, so the tail is added before the head
 * and removed after it. */
static int put_answer(const struct nd_program *program, const struct nd_kernel_key *key,
                      const struct nd_kernel_answer *answer)
{
    const void *tail = (const char *)answer + ND_KERNEL_HEAD_SIZE;
    bool has_tail = nd_kernel_has_tail(answer);
    int ret = has_tail ? nd_program_put(program, ND_MAP_TAILS, &answer->ticket, tail) : 0;
    if (ret < 0)
        return ret;

    ret = nd_program_put(program, ND_MAP_ANSWERS, key, answer);
    if (ret < 0 && has_tail)
        nd_program_take(program, ND_MAP_TAILS, &answer->ticket, NULL);
    return ret;
}

/* Removes an answer from the maps, and copies its head to *answer. */
static int take_answer(const struct nd_program *program, const struct nd_kernel_key *key,
                       struct nd_kernel_answer *answer)
{
    int ret = nd_program_take(program, ND_MAP_ANSWERS, key, answer);
    __atomic_add_fetch(&program->shared->removals, 1, __ATOMIC_SEQ_CST);
    if (ret == 0 && nd_kernel_has_tail(answer))
        ret = nd_program_take(program, ND_MAP_TAILS, &answer->ticket, NULL);
    return ret;
}

void nd_kernel_publish(struct nd_kernel *kernel, struct nd_entry *entry, uint64_t until_ms)
{
    struct nd_kernel_key key;
    struct nd_kernel_answer answer;
    if (entry->published || kernel->stats->kernel_entries == ND_KERNEL_ANSWERS ||
        !make_answer(entry, until_ms, &answer) || !make_key(entry, &key))
        return;

    if (!kernel->free_count)
        kernel->free_slots[kernel->free_count++] = kernel->tallies.slots_used++;
    uint16_t index = kernel->free_slots[kernel->free_count - 1];
    struct nd_slot *slot = &kernel->tallies.slots[index];
    answer.ticket = (slot->ticket | index) + ND_KERNEL_TICKET_STEP;
    if (put_answer(&kernel->program, &key, &answer) < 0)
        return;

    kernel->free_count--;
    slot->entry = entry;
    slot->ticket = answer.ticket;
    kernel->stats->kernel_entries++;
    entry->published = true;
}

/* Adds a slot's new hits to the statistics. The slot may be empty, if the program was giving the
 * answer just as the entry was withdrawn. */
static void collect_slot(struct nd_kernel *kernel, size_t index, bool leaving)
{
    uint32_t hits = nd_tallies_take_hits(&kernel->tallies, index);
    if (!hits)
        return;

    kernel->stats->queries += hits;
    kernel->stats->hits += hits;
    kernel->stats->kernel_hits += hits;
    nd_histogram_add(&kernel->stats->latency_us.query, 0, hits); /* as taking no time */

    struct nd_slot *slot = &kernel->tallies.slots[index];
    if (slot->entry)
        kernel->events.entry_hit(kernel->events.ctx, slot->entry, hits, leaving);
}

void nd_kernel_withdraw(struct nd_kernel *kernel, struct nd_entry *entry)
{
    struct nd_kernel_key key;
    struct nd_kernel_answer answer;
    if (!entry->published || !make_key(entry, &key))
        return;

    if (take_answer(&kernel->program, &key, &answer) < 0) {
        /* The program may still have the answer, so stop it for good. The ticket was not read
         * either, so search for the entry's slot. */
        kernel->removal_failed = true;
        nd_kernel_lease(kernel, 0);
        for (answer.ticket = 0; kernel->tallies.slots[answer.ticket].entry != entry;)
            answer.ticket++;
    }

    size_t index = nd_kernel_slot_of(answer.ticket);
    collect_slot(kernel, index, true);
    nd_tallies_vacate(&kernel->tallies, index, nd_now_ms());
    kernel->free_slots[kernel->free_count++] = index;
    kernel->stats->kernel_entries--;
    entry->published = false;
}

int nd_kernel_new(struct nd_stats *stats, const struct nd_kernel_events *events,
                  struct nd_kernel **out)
{
    struct nd_kernel *kernel = calloc(1, sizeof(*kernel));
    if (!kernel)
        return -ENOMEM;

    int ret = nd_program_load(&kernel->program);
    if (ret < 0) {
        nd_program_unload(&kernel->program);
        free(kernel);
        return ret;
    }

    kernel->stats = stats;
    kernel->events = *events;
    kernel->tallies.program = &kernel->program;
    kernel->tallies.events = &kernel->events;
    kernel->program.shared->clock_offset_us = nd_clock_host_offset_us();
    nd_random_fill(&kernel->program.shared->echo, sizeof(kernel->program.shared->echo));

    *out = kernel;
    return 0;
}

int nd_kernel_attach(struct nd_kernel *kernel)
{
    return nd_program_attach(&kernel->program);
}

void nd_kernel_free(struct nd_kernel *kernel)
{
    if (!kernel)
        return;

    /* Before Linux 6.6 the program stays attached after the daemon exits, so the answers are
     * removed to free their kernel memory. */
    nd_kernel_lease(kernel, 0);
    for (size_t i = 0; i < kernel->tallies.slots_used; i++)
        if (kernel->tallies.slots[i].entry)
            nd_kernel_withdraw(kernel, kernel->tallies.slots[i].entry);

    nd_tallies_deinit(&kernel->tallies);
    nd_program_unload(&kernel->program);
    free(kernel);
}

void nd_kernel_lease(struct nd_kernel *kernel, uint64_t until_ms)
{
    until_ms = kernel->removal_failed ? 0 : until_ms;
    __atomic_store_n(&kernel->program.shared->lease_ms, until_ms, __ATOMIC_SEQ_CST);
    kernel->stats->kernel_active = until_ms != 0;
}

void nd_kernel_serve_pods(struct nd_kernel *kernel, const union nd_addr *server,
                          const struct nd_cidr *allowed, size_t count)
{
    nd_pods_serve(&kernel->pods, &kernel->program, server, allowed, count);
}

bool nd_kernel_admit(struct nd_kernel *kernel, const union nd_addr *client,
                     const union nd_addr *server, uint64_t now_ms)
{
    return nd_flows_admit(&kernel->flows, kernel->program.shared, client, server, now_ms) ||
           nd_pods_are_served(&kernel->pods, &kernel->program, server);
}

bool nd_kernel_has_clients(const struct nd_kernel *kernel, uint64_t now_ms)
{
    return now_ms < kernel->flows.until_ms || kernel->pods.server_count;
}

void nd_kernel_forget_clients(struct nd_kernel *kernel)
{
    nd_flows_revoke(&kernel->flows, kernel->program.shared);
    nd_pods_revoke(&kernel->pods, &kernel->program, nd_now_ms());
}

bool nd_kernel_is_echo(const struct nd_kernel *kernel, const uint8_t *msg, size_t len)
{
    return len == sizeof(kernel->program.shared->echo) &&
           memcmp(msg, &kernel->program.shared->echo, len) == 0;
}

static void collect_slots(struct nd_kernel *kernel)
{
    for (size_t i = 0; i < kernel->tallies.slots_used; i++)
        collect_slot(kernel, i, false);
}

void nd_kernel_collect_all(struct nd_kernel *kernel, uint64_t now_ms)
{
    collect_slots(kernel);
    nd_tallies_read_all(&kernel->tallies, now_ms);
}

void nd_kernel_collect(struct nd_kernel *kernel, uint64_t now_ms)
{
    collect_slots(kernel);
    nd_tallies_read_some(&kernel->tallies, now_ms);

    for (int n = 0;
         n < SWEEP_SLOTS && kernel->stats->kernel_entries + LITTLE_ROOM > ND_KERNEL_ANSWERS; n++) {
        kernel->sweep_slot = (kernel->sweep_slot + 1) % ND_KERNEL_ANSWERS;
        struct nd_entry *entry = kernel->tallies.slots[kernel->sweep_slot].entry;
        if (entry && nd_entry_idle_s(entry, now_ms) > IDLE_S)
            nd_kernel_withdraw(kernel, entry);
    }
}
