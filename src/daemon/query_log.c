#include "daemon/query_log.h"

#include <inttypes.h>
#include <string.h>

#include "daemon/commands/filter.h"
#include "daemon/commands/json.h"
#include "daemon/commands/steps.h"
#include "daemon/log_file.h"
#include "util/clock.h"
#include "util/log.h"
#include "util/spool.h"

#define QUEUE_BYTES (1 << 20) /* about 5,000 lines; Linux's default limit for a pipe */
#define REPORT_MS 5000

static void deliver(const char *lines, size_t len);

static struct nd_spool spool = { .deliver = deliver };
static struct nd_log_file file = { .fd = -1 }; /* only the thread uses it once started */
static char *_Atomic next_path;                /* a new path for the thread; "" for no file */

static struct nd_name cluster_domain;
static uint64_t reported, reported_ms;

static void deliver(const char *lines, size_t len)
{
    char *path = atomic_exchange(&next_path, NULL);
    if (path)
        nd_log_file_use(&file, path);
    free(path);
    spool.dropped += nd_log_file_write(&file, lines, len);
}

void nd_query_log_prepare(const struct nd_config *config, const struct nd_user *user)
{
    if (config->query_log && user->uid && !spool.is_open && file.fd < 0)
        nd_log_file_open_for(&file, config->query_log, user->uid, user->gid);
}

void nd_query_log_apply(const struct nd_config *config)
{
    if (!config->query_log && !spool.is_open)
        return;
    nd_name_set(&cluster_domain, nd_cluster_domain(config));
    free(atomic_exchange(&next_path, strdup(config->query_log ?: "")));

    int ret = nd_spool_open(&spool, QUEUE_BYTES);
    if (ret == 0)
        ret = nd_spool_start(&spool);
    if (ret == 0)
        nd_spool_wake(&spool);
    else
        nd_log("cannot start the query log: %s", strerror(-ret));
}

/* Returns the length of the line with its newline, or 0 on failure. Records are dropped from the
 * end of the answer until the line fits. */
static size_t format_line(json_t *object, char line[static PIPE_BUF])
{
    json_t *answer = json_object_get(object, "answer");
    size_t records = json_array_size(answer), len;

    while ((len = json_dumpb(object, line, PIPE_BUF, ND_CONTROL_JSON)) >= PIPE_BUF && records > 0) {
        json_array_remove(answer, records);
        json_array_set_new(answer, --records, json_string("..."));
    }
    if (len == 0 || len >= PIPE_BUF)
        return 0;
    line[len] = '\n';
    return len + 1;
}

void nd_query_log_write(const struct nd_config *config, const struct nd_event *event)
{
    if (!spool.is_open ||
        !nd_filter_terms_match(&config->query_log_filter, cluster_domain.wire, event))
        return;

    json_auto_t *object = nd_json_event(event);
    json_object_set_new(object, "kernel", json_boolean(event->by_kernel));
    json_object_set_new(object, "count", json_integer(event->count));

    char line[PIPE_BUF];
    size_t len = format_line(object, line);
    if (len)
        nd_spool_put(&spool, line, len);
    else
        spool.dropped++;
}

void nd_query_log_miss(const struct nd_config *config, uint32_t count)
{
    if (config->query_log)
        spool.dropped += count;
}

uint64_t nd_query_log_dropped(void)
{
    return spool.dropped;
}

static void report_losses(void)
{
    uint64_t total = spool.dropped;
    if (total == reported)
        return;
    nd_log("%" PRIu64 " lines of the query log were lost", total - reported);
    reported = total;
    reported_ms = nd_now_ms();
}

void nd_query_log_beat(void)
{
    if (nd_now_ms() - reported_ms >= REPORT_MS)
        report_losses();
}

void nd_query_log_stop(void)
{
    if (!nd_spool_close(&spool))
        nd_log("the last lines of the query log were lost, because writing to its file is blocked");
    report_losses();
}
