#include "judge.h"

#include "cached.h"
#include "direct.h"

#define WAIT_MS 4500
#define FETCH_MS 10000
#define FAIL_OVER_MS 500 /* the time that neardns may take to move on to each later server */

const char *const verdict_names[VERDICTS] = {
    [VERDICT_NO_WORSE] = "no worse than the control",
    [VERDICT_LUCK] = "excused: the control was lucky",
    [VERDICT_OVERLOAD] = "excused: a rate limit failed the control too",
    [VERDICT_OUTAGE] = "excused: a proven outage",
    [VERDICT_TIME] = "excused: the control had more time",
    [VERDICT_FAILURE_HELD] = "excused: a failure was held",
    [VERDICT_TLS_FULL] = "excused: TLS queued at its bound",
    [VERDICT_AS_TYPED] = "excused: a failed search ended at the name as typed",
    [VERDICT_CHANGED] = "excused: a name had just been created or deleted",
    [VERDICT_LOST] = "VIOLATION: succeeds only without neardns",
    [VERDICT_WRONG_HOST] = "VIOLATION: ends at another host",
};

int judge_right_host(const struct world *world, const struct lookup *lookup)
{
    int step = world_right_step(world, lookup);
    return step < 0 ? NAME_NONE : world->hosts[lookup->host].steps[step];
}

static enum verdict compare(int right, int control, int cached)
{
    if (cached == right || cached == control)
        return VERDICT_NO_WORSE;
    if (cached != NAME_NONE)
        return VERDICT_WRONG_HOST;
    return control == right ? VERDICT_LOST : VERDICT_NO_WORSE;
}

/* Returns the step that should have found the host, or the earlier step whose failure made the stub
 * skip that step. */
static unsigned failed_step(const struct world *world, const struct lookup *lookup,
                            const struct outcome *cached)
{
    int step = world_right_step(world, lookup);
    while (step > 0 && !cached->steps[step].begun)
        step--;
    return ND_MAX(step, 0);
}

/* Whether an outage explains the outcome. If every server is down, queries may fail at once. If the
 * server that answered the control is down, neardns believes a later server's denial. */
static bool is_in_outage(const struct world *world, const struct step *control,
                         const struct step *cached)
{
    unsigned all = (NOTE_DOWN << world->server_count) - NOTE_DOWN;
    return (cached->notes & all) == all ||
           (cached->denied && cached->notes & (NOTE_DOWN << control->server));
}

/* Whether the control's answer took longer than a stub can wait for neardns. */
static bool needs_more_time(const struct world *world, const struct step *control)
{
    uint64_t needed_ms = control->ended_ms - control->began_ms;
    uint64_t limit_ms = ND_MIN(WAIT_MS * world->attempts, FETCH_MS);
    if (world->server_count == 1)
        return needed_ms >= limit_ms;

    /* neardns need not wait for the earlier servers as long as the control did. */
    const struct server_spec *spec = &world->servers[control->server];
    if (control->tries == 1)
        needed_ms = control->server * FAIL_OVER_MS + spec->round_trip_ms + spec->delay_ms;
    return needed_ms >= ND_MIN(limit_ms, world->timeout_s * 1000 * world->attempts);
}

/* Returns the next step that the stub tried, or STEPS_MAX if its search ended at `index`. */
static unsigned step_after(const struct outcome *outcome, unsigned index)
{
    do
        index++;
    while (index < STEPS_MAX && !outcome->steps[index].begun);
    return index;
}

/* Whether a control that began at step `index` did no better than neardns, or went on to the same
 * next step. */
static bool does_the_same(int right, const struct outcome *control, const struct outcome *cached,
                          unsigned index)
{
    unsigned next = step_after(cached, index);
    return compare(right, control->host, cached->host) == VERDICT_NO_WORSE ||
           (next < STEPS_MAX && next == step_after(control, index));
}

/* Returns the verdict of the known limit that explains a failed step, or else `violation`. */
static enum verdict excuse(const struct world *world, const struct step *control,
                           const struct step *cached, bool overloaded, enum verdict violation)
{
    if (overloaded && cached->notes & NOTE_RATE_LIMITED)
        return VERDICT_OVERLOAD;
    if (is_in_outage(world, control, cached))
        return VERDICT_OUTAGE;
    if (cached->notes & NOTE_FAILURE_HELD)
        return VERDICT_FAILURE_HELD;
    if (cached->notes & NOTE_TLS_FULL)
        return VERDICT_TLS_FULL;

    /* Running out of time explains a failure, but not a denial. */
    if (!cached->denied && needs_more_time(world, control))
        return VERDICT_TIME;
    return violation;
}

/* Whether one of the lookup's names changed while it ran, or neardns gave it an answer from before
 * a change. The audit judges the age of such an answer. */
static bool met_a_change(const struct world *world, const struct lookup *lookup,
                         const struct outcome *control, const struct outcome *cached)
{
    for (unsigned i = 0; i <= world->suffix_count; i++) {
        struct life life = world->names.all[world->hosts[lookup->host].steps[i]].life;
        uint64_t ended_ms = ND_MAX(control->steps[i].ended_ms, cached->steps[i].ended_ms);
        if (life_changed_ms(life, ended_ms) > lookup->start_ms ||
            cached->steps[i].notes & NOTE_OUTDATED)
            return true;
    }
    return false;
}

enum verdict judge_lookup(const struct world *world, const struct lookup *lookup,
                          const struct outcome *control, const struct outcome *cached,
                          bool overloaded)
{
    int right = judge_right_host(world, lookup);
    enum verdict verdict = compare(right, control->host, cached->host);
    if (verdict == VERDICT_NO_WORSE)
        return verdict;

    if (met_a_change(world, lookup, control, cached))
        return VERDICT_CHANGED;

    /* A server's fault can lead only to a later name of the same search. */
    int found = world_step_of(world, lookup->host, cached->host);
    int as_typed = world->as_typed_first ? 0 : world->suffix_count;
    unsigned first = failed_step(world, lookup, cached);
    if (cached->host != NAME_NONE && (found < 0 || step_after(cached, first) == STEPS_MAX))
        return verdict;

    /* After a failure glibc skips the suffixes, but tries the name as typed unless a port was
     * closed. */
    if (control->host == NAME_NONE && !cached->steps[first].denied && found == as_typed &&
        step_after(control, first) == STEPS_MAX)
        return VERDICT_AS_TYPED;

    /* The two runs reach a step at different times, so run the control again from the moment at
     * which the stub asked neardns for each step. */
    for (unsigned i = first; i < STEPS_MAX; i = step_after(cached, i)) {
        if (world->hosts[lookup->host].steps[i] == cached->host)
            break;
        struct lookup again = { lookup->host, cached->steps[i].began_ms };
        struct outcome worst = direct_run_one(world, &again, i, LUCK_WORST);
        struct outcome best = direct_run_one(world, &again, i, LUCK_BEST);
        if (!does_the_same(right, &worst, cached, i) && !does_the_same(right, &best, cached, i))
            return excuse(world, &worst.steps[i], &cached->steps[i], overloaded, verdict);
    }
    return VERDICT_LUCK;
}
