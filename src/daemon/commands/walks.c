#include "daemon/commands/walks.h"

#include <string.h>

#include "daemon/commands/json.h"
#include "daemon/commands/steps.h"

#define MAX_HELD 256

/* The steps that a search walk has taken so far. */
struct progress {
    unsigned steps;
    uint64_t steps_us;
    size_t stem_len; /* the name's length without a suffix, once past the cluster's suffixes */
};

struct step {
    struct nd_list link;
    json_t *line; /* NULL if the step is not to be shown */
    uint64_t at_ms;
    union nd_addr client;
    uint16_t type;
    struct progress progress; /* including this step */

    struct nd_name next[ND_NEXT_STEPS_MAX]; /* the last has no suffix */
    size_t next_count;
};

void nd_walks_init(struct nd_walks *walks, const uint8_t *cluster_domain, nd_walks_send_fn *send,
                   void *ctx)
{
    *walks = (struct nd_walks){ cluster_domain, send, .ctx = ctx };
    nd_list_init(&walks->held);
}

static void drop(struct nd_walks *walks, struct step *step)
{
    nd_list_remove(&step->link);
    walks->held_count--;
    json_decref(step->line);
    free(step);
}

static void release(struct nd_walks *walks, struct step *step)
{
    if (step->line)
        walks->send(walks->ctx, ND_MOVE(step->line));
    drop(walks, step);
}

void nd_walks_deinit(struct nd_walks *walks)
{
    ND_LIST_FOR_EACH (struct step, step, &walks->held, link)
        drop(walks, step);
}

void nd_walks_expire(struct nd_walks *walks, uint64_t now_ms)
{
    /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): it misses that a freed step has left the list */
    ND_LIST_FOR_EACH (struct step, step, &walks->held, link) {
        if (walks->held_count <= MAX_HELD && now_ms < step->at_ms + ND_WALK_PAUSE_MS)
            break;
        release(walks, step);
    }
}

/* Returns whether the name is the next step after `step`. If it is, and it has none of the
 * cluster's suffixes, also sets *stem_len. Such a name has no suffix, or has one of the node's
 * suffixes, which can be anything. */
static bool leads_to(const struct nd_walks *walks, const struct step *step, const uint8_t *name,
                     size_t *stem_len)
{
    for (size_t i = 0; i + 1 < step->next_count; i++)
        if (nd_name_equal(name, step->next[i].wire))
            return true;

    const uint8_t *stem = step->next[step->next_count - 1].wire;
    size_t len = nd_name_len(stem) - 1;
    if (nd_name_len(name) <= len || memcmp(name, stem, len) != 0)
        return false;
    if (name[len] && (step->progress.steps < 2 || nd_name_within(name, walks->cluster_domain)))
        return false;
    *stem_len = len;
    return true;
}

/* If the event is the next step of a walk, drops the walk's held step and returns its progress. */
static struct progress take_progress(struct nd_walks *walks, const struct nd_event *event)
{
    uint16_t type = nd_question_type(event->question);
    ND_LIST_FOR_EACH (struct step, step, &walks->held, link) {
        struct progress progress = step->progress;
        if (step->type == type && nd_addr_same_host(&step->client, event->client) &&
            leads_to(walks, step, event->question, &progress.stem_len)) {
            drop(walks, step);
            return progress;
        }
    }
    return (struct progress){ 0 };
}

/* Works out which names the client may ask for after this denied name. The name without a suffix is
 * the last step, so nothing follows it. */
static void plan_next(const struct nd_walks *walks, const uint8_t *name, struct step *step)
{
    size_t stem_len = step->progress.stem_len;
    if (!stem_len)
        step->next_count = nd_next_steps(name, walks->cluster_domain, step->next);
    else if (name[stem_len])
        step->next_count = nd_name_join(name, stem_len, ND_ROOT_NAME, &step->next[0]);
}

static bool hold(struct nd_walks *walks, const struct nd_event *event, struct progress before,
                 json_t *line)
{
    struct step step = {
        .line = line,
        .at_ms = event->last_ms,
        .client = *event->client,
        .type = nd_question_type(event->question),
        .progress = { before.steps + 1, before.steps_us + event->total_us, before.stem_len },
    };
    plan_next(walks, event->question, &step);

    struct step *held = step.next_count ? malloc(sizeof(*held)) : NULL;
    if (!held)
        return false;
    *held = step;
    nd_list_append(&walks->held, &held->link);
    walks->held_count++;
    nd_walks_expire(walks, event->last_ms);
    return true;
}

void nd_walks_note(struct nd_walks *walks, const struct nd_event *event, json_t *line)
{
    struct progress before = event->question ? take_progress(walks, event) : (struct progress){ 0 };
    if (line && before.steps) {
        json_object_set_new(line, "steps", json_integer(before.steps));
        json_object_set_new(line, "steps_ms", nd_json_ms(before.steps_us));
    }

    bool is_held =
        event->question && event->rcode == ND_NXDOMAIN && hold(walks, event, before, line);
    if (line && !is_held)
        walks->send(walks->ctx, line);
}
