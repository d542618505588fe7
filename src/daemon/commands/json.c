#include "daemon/commands/json.h"

#include <math.h>
#include <stdarg.h>

#include "util/clock.h"
#include "wire/text.h"

#define ANSWER_TEXT_BYTES 2048

bool nd_request_read(struct nd_control_call *call, const json_t *request, const char *format, ...)
{
    /* The copy shares its values with the request, so what is read outlives it. */
    json_auto_t *arguments = json_copy((json_t *)request);
    json_object_del(arguments, ND_CONTROL_KEY_COMMAND);

    json_error_t error;
    va_list args;
    va_start(args, format);
    bool ok = json_vunpack_ex(arguments, &error, JSON_STRICT, format, args) == 0;
    va_end(args);

    if (!ok)
        nd_control_fail(call, "bad request: %s", error.text);
    return ok;
}

bool nd_request_name(struct nd_control_call *call, const char *text, struct nd_name *out)
{
    if (*text && nd_name_parse(text, out) == 0)
        return true;
    nd_control_fail(call, "\"%s\" is not a domain name", text);
    return false;
}

bool nd_request_selection(struct nd_control_call *call, const char *name, const char *zone,
                          struct nd_selection *out)
{
    if (name && zone) {
        nd_control_fail(call, "give a name or a zone, not both");
        return false;
    }
    out->with_subtree = !name;
    return nd_request_name(call, name ? name : zone ? zone : ".", &out->name);
}

json_t *nd_json_ms(double microseconds)
{
    return json_real(round(microseconds) / 1000);
}

json_t *nd_json_latency(const struct nd_histogram *histogram)
{
    json_int_t count = nd_histogram_count(histogram);
    return json_pack("{sI so so}", "count", count, "p50",
                     count ? nd_json_ms(nd_histogram_quantile(histogram, 0.5)) : json_null(), "p99",
                     count ? nd_json_ms(nd_histogram_quantile(histogram, 0.99)) : json_null());
}

json_t *nd_json_period(const struct nd_stats *now, const struct nd_stats *then, uint64_t length_ms)
{
    double seconds = ND_MAX(length_ms, 1) / 1000.0;
    json_t *rates = json_object(), *latencies = json_object();

    for (const struct nd_stat *stat = nd_stat_table; stat->name; stat++) {
        double rate = (nd_stat_value(stat, now) - nd_stat_value(stat, then)) / seconds;
        if (!stat->is_gauge)
            json_object_set_new(rates, stat->name, json_real(round(rate * 100) / 100));
    }
    for (const struct nd_stat *stat = nd_latency_table; stat->name; stat++) {
        struct nd_histogram added =
            nd_histogram_since(nd_stat_histogram(stat, now), nd_stat_histogram(stat, then));
        json_object_set_new(latencies, stat->name, nd_json_latency(&added));
    }
    return json_pack("{sf sI so so}", "seconds", seconds, "entries", (json_int_t)now->entries,
                     "per_second", rates, "latency_ms", latencies);
}

const char *nd_outcome_text(enum nd_outcome outcome)
{
    static const char *const names[] = {
        [ND_OUTCOME_HIT] = "hit",
        [ND_OUTCOME_LOCAL] = "local",
        [ND_OUTCOME_BLOCKED] = "blocked",
        [ND_OUTCOME_PINNED] = "pinned",
        [ND_OUTCOME_BAD_QUERY] = "bad_query",
        [ND_OUTCOME_FETCHED] = "fetched",
        [ND_OUTCOME_STALE] = "stale",
        [ND_OUTCOME_FAILED] = "failed",
    };
    return names[outcome];
}

void nd_json_append_string(void *list, const char *text)
{
    json_array_append_new(list, json_string(text));
}

json_t *nd_json_answer(const struct nd_answer *answer)
{
    json_t *list = json_array();
    if (answer && nd_answer_brief(answer, ANSWER_TEXT_BYTES, nd_json_append_string, list) < 0)
        nd_json_append_string(list, "...");
    return list;
}

json_t *nd_json_time(uint64_t at_ms, int64_t wall_offset_ms)
{
    return json_real((int64_t)(at_ms + wall_offset_ms) / 1000.0);
}

json_t *nd_json_event(const struct nd_event *event)
{
    const uint8_t *question = event->question;

    /* clang-format off */
    return json_pack("{so ss ss? ss? ss? ss ss so so}",
        "time", nd_json_time(event->last_ms, nd_clock_wall_offset_ms()),
        "client", nd_addr_host_text(event->client).s,
        "pod", event->pod,
        "name", question ? nd_name_text(question).s : NULL,
        "type", question ? nd_type_text(nd_question_type(question)).s : NULL,
        "rcode", nd_rcode_text(event->rcode).s,
        "outcome", nd_outcome_text(event->outcome),
        "answer", nd_json_answer(event->answer),
        "total_ms", nd_json_ms(event->total_us));
    /* clang-format on */
}
