/* The `history` command. It sends the rows that match a filter, oldest first, and then a summary
 * that lists the gaps: the replies that the history had to drop. */
#include "daemon/commands/commands.h"

#include <string.h>

#include "daemon/commands/filter.h"
#include "daemon/commands/json.h"
#include "daemon/commands/listing.h"
#include "daemon/commands/steps.h"
#include "util/clock.h"
#include "wire/text.h"

/* The most gaps that are listed one by one. Any further gaps are summed up in one more. */
#define GAPS_MAX 100

struct search {
    struct nd_listing listing;
    const struct nd_history *history;
    struct nd_history_reader *reader;
    struct nd_filter filter;
    uint64_t since_ms;
    int64_t wall_offset_ms;

    json_t *gaps;
    struct nd_history_gap other_gaps;
};

static json_t *describe_sources(const struct nd_history_row *row)
{
    static const char *const names[ND_SOURCES] = { "kernel", "cache", "upstream" };
    if (row->event.outcome != ND_OUTCOME_HIT)
        return json_pack("{sI}", nd_outcome_text(row->event.outcome), (json_int_t)row->event.count);

    json_t *sources = json_object();
    for (size_t source = 0; source < ND_SOURCES; source++)
        if (row->counts[source])
            json_object_set_new(sources, names[source], json_integer(row->counts[source]));
    return sources;
}

/* Whether the reply is a denial of the kind that a pod's search list adds to a healthy lookup. */
static bool may_be_step(const struct search *search, const struct nd_event *event)
{
    return event->rcode == ND_NXDOMAIN && event->question &&
           nd_stems_of(event->question, search->filter.cluster_domain.wire).before_domain;
}

static json_t *describe_row(const struct search *search, const struct nd_history_row *row)
{
    const struct nd_event *event = &row->event;
    const uint8_t *name = event->question;

    /* clang-format off */
    return json_pack("{so so sI ss ss? ss? ss? ss so sb sb so so}",
        "first", nd_json_time(event->first_ms, search->wall_offset_ms),
        "last", nd_json_time(event->last_ms, search->wall_offset_ms),
        "count", (json_int_t)event->count,
        "client", nd_addr_host_text(event->client).s,
        "pod", event->pod,
        "name", name ? nd_name_text(name).s : NULL,
        "type", name ? nd_type_text(nd_question_type(name)).s : NULL,
        "rcode", nd_rcode_text(event->rcode).s,
        "answer", nd_json_answer(event->answer),
        "cut", row->is_cut,
        "may_be_step", may_be_step(search, event),
        "from", describe_sources(row),
        "max_ms", nd_json_ms(event->total_us));
    /* clang-format on */
}

static bool step(struct nd_listing *listing)
{
    struct search *search = ND_CONTAINER(listing, struct search, listing);
    const struct nd_history_row *row = nd_history_read(search->reader);
    if (row && row->event.last_ms >= search->since_ms &&
        nd_filter_matches(&search->filter, &row->event))
        nd_listing_send(listing, describe_row(search, row));
    return row;
}

static void list_gap(struct search *search, const struct nd_history_gap *gap)
{
    static const char *const causes[] = {
        [ND_GAP_OLDEST] = "oldest",
        [ND_GAP_CROWDING] = "crowding",
        [ND_GAP_UNTALLIED] = "kernel",
    };

    /* clang-format off */
    json_array_append_new(search->gaps, json_pack("{ss ss? ss? sI so}",
        "cause", causes[gap->cause],
        "client", gap->client ? nd_addr_host_text(gap->client).s : NULL,
        "pod", gap->pod,
        "replies", (json_int_t)gap->replies,
        "until", nd_json_time(gap->until_ms, search->wall_offset_ms)));
    /* clang-format on */
}

/* A gap records only the client and the time of its replies, so only those conditions of the filter
 * apply to it. */
static void consider_gap(void *ctx, const struct nd_history_gap *gap)
{
    struct search *search = ctx;
    struct nd_filter clients = { .clients = search->filter.clients };
    memcpy(clients.pod, search->filter.pod, sizeof(clients.pod));
    struct nd_event event = { .client = gap->client, .pod = gap->pod };
    if (gap->until_ms < search->since_ms || (gap->client && !nd_filter_matches(&clients, &event)))
        return;

    if (json_array_size(search->gaps) < GAPS_MAX) {
        list_gap(search, gap);
    } else {
        search->other_gaps.replies += gap->replies;
        search->other_gaps.until_ms = ND_MAX(search->other_gaps.until_ms, gap->until_ms);
    }
}

static json_t *summarize(struct nd_listing *listing)
{
    struct search *search = ND_CONTAINER(listing, struct search, listing);
    if (nd_history_reader_was_cut_short(search->reader))
        return json_pack("{ss}", ND_CONTROL_KEY_ERROR,
                         "history-size was changed while the history was being read; ask again");

    search->gaps = json_array();
    search->other_gaps.cause = ND_GAP_CROWDING;
    nd_history_each_gap(search->history, consider_gap, search);
    if (search->other_gaps.replies)
        list_gap(search, &search->other_gaps);

    uint64_t began_ms = ND_MIN(nd_history_began_ms(search->history), nd_now_ms());
    return json_pack("{sI so so}", "shown", search->listing.shown, "began",
                     nd_json_time(began_ms, search->wall_offset_ms), "gaps", search->gaps);
}

static void release(struct nd_listing *listing)
{
    struct search *search = ND_CONTAINER(listing, struct search, listing);
    nd_history_reader_free(search->reader);
    free(search);
}

/* An address would pass for a name, and the empty result would suggest that nobody was given it. */
static bool check_name(struct nd_control_call *call, const json_t *request)
{
    const char *text = json_string_value(json_object_get(request, "name"));
    bool is_address = text && nd_cidr_parse(text, &(struct nd_cidr){ 0 }) == 0;
    if (is_address)
        nd_control_fail(call, "\"%s\" is an address, not a name; use --client or --address", text);
    return !is_address;
}

void nd_command_history(void *ctx, struct nd_control_call *call, const json_t *request)
{
    struct nd_commands *commands = ctx;
    struct nd_history *history = commands->recorder->history;
    struct nd_filter filter;
    double since_s = 1e9;
    json_auto_t *rest = nd_filter_read(call, request, *commands->config, &filter);
    if (!rest || !check_name(call, request) ||
        !nd_request_read(call, rest, "{s?F}", "since_seconds", &since_s))
        return;
    if (nd_history_began_ms(history) == ND_NEVER) {
        nd_control_fail(call, "the daemon keeps no history, because history-size is 0");
        return;
    }

    nd_publisher_collect_all(commands->monitor->publisher);
    struct search *search = malloc(sizeof(*search));
    struct nd_history_reader *reader = search ? nd_history_reader_new(history) : NULL;
    if (!reader) {
        free(search);
        nd_control_reply(call, NULL);
        return;
    }

    uint64_t now_ms = nd_now_ms();
    *search = (struct search){
        .listing = { .step = step, .summarize = summarize, .release = release },
        .history = history,
        .reader = reader,
        .filter = filter,
        .since_ms = now_ms - (uint64_t)ND_CLAMP(since_s * 1000, 0, now_ms),
        .wall_offset_ms = nd_clock_wall_offset_ms(),
    };
    nd_listing_start(&search->listing, commands->loop, call);
}
