#include "util/log.h"

#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>

#include "util/clock.h"
#include "util/scrub.h"
#include "util/spool.h"

#define LINE_MAX_BYTES 2048
#define LIMIT_BURST 5
#define LIMIT_INTERVAL_MS 5000

static void deliver(const char *lines, size_t len);

/* A thread does the writing, because making stderr non-blocking would also affect every other
 * process that shares it. */
static struct nd_spool spool = { .deliver = deliver };

static void deliver(const char *lines, size_t len)
{
    static uint64_t reported;
    nd_write_all(STDERR_FILENO, lines, len);

    uint64_t total = spool.dropped;
    if (total != reported) {
        char line[128];
        nd_write_all(STDERR_FILENO, line,
                     snprintf(line, sizeof(line), "%.32s: %" PRIu64 " log lines were lost\n",
                              program_invocation_short_name, total - reported));
        reported = total;
    }
}

int nd_log_start(void)
{
    return nd_spool_open(&spool, 0);
}

int nd_log_start_thread(void)
{
    return nd_spool_start(&spool);
}

void nd_log_stop(void)
{
    nd_spool_close(&spool);
}

uint64_t nd_log_dropped(void)
{
    return spool.dropped;
}

static void emit(const char *suffix, const char *format, va_list args)
{
    char message[LINE_MAX_BYTES - 128], line[LINE_MAX_BYTES];
    vsnprintf(message, sizeof(message), format, args);
    nd_scrub(message);

    int len = snprintf(line, sizeof(line), "%.32s: %s%s\n", program_invocation_short_name, message,
                       suffix);
    if (spool.is_open)
        nd_spool_put(&spool, line, len);
    else if (write(STDERR_FILENO, line, len) < 0)
        spool.dropped++;
}

void nd_log(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    emit("", format, args);
    va_end(args);
}

void nd_log_limited(struct nd_log_limit *limit, const char *format, ...)
{
    uint64_t now_ms = nd_now_ms();
    if (limit->busy_until_ms > now_ms + (LIMIT_BURST - 1) * LIMIT_INTERVAL_MS) {
        limit->skipped++;
        return;
    }
    limit->busy_until_ms = ND_MAX(limit->busy_until_ms, now_ms) + LIMIT_INTERVAL_MS;

    char suffix[48] = "";
    if (limit->skipped)
        snprintf(suffix, sizeof(suffix), " (%u similar lines skipped)", limit->skipped);
    limit->skipped = 0;

    va_list args;
    va_start(args, format);
    emit(suffix, format, args);
    va_end(args);
}
