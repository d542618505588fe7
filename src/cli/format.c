#include "cli/format.h"

#include <inttypes.h>
#include <string.h>

#include "util/macro.h"

const char *nd_ctl_string(const json_t *object, const char *key)
{
    const char *string = json_string_value(json_object_get(object, key));
    return string ? string : "-";
}

double nd_ctl_number(const json_t *object, const char *key)
{
    return json_number_value(json_object_get(object, key));
}

bool nd_ctl_is_true(const json_t *object, const char *key)
{
    return json_is_true(json_object_get(object, key));
}

bool nd_ctl_has(const json_t *object, const char *key)
{
    const json_t *value = json_object_get(object, key);
    return value && !json_is_null(value);
}

bool nd_ctl_equals(const json_t *object, const char *key, const char *text)
{
    return strcmp(nd_ctl_string(object, key), text) == 0;
}

struct nd_ctl_text nd_ctl_count(uint64_t value)
{
    char digits[24];
    int len = snprintf(digits, sizeof(digits), "%" PRIu64, value);

    struct nd_ctl_text text = { 0 };
    char *at = text.s;
    for (int i = 0; i < len; i++) {
        if (i > 0 && (len - i) % 3 == 0)
            *at++ = ',';
        *at++ = digits[i];
    }
    return text;
}

struct nd_ctl_text nd_ctl_bytes(uint64_t bytes)
{
    static const char *const units[] = { "B", "KiB", "MiB", "GiB", "TiB" };

    double amount = bytes;
    size_t unit = 0;
    for (; amount >= 1024 && unit + 1 < ND_LEN(units); unit++)
        amount /= 1024;

    struct nd_ctl_text text;
    snprintf(text.s, sizeof(text.s), "%.*f %s", unit > 0, amount, units[unit]);
    return text;
}

struct nd_ctl_text nd_ctl_duration(uint64_t seconds)
{
    uint64_t minutes = seconds / 60, hours = minutes / 60, days = hours / 24;

    struct nd_ctl_text text;
    if (days > 0)
        snprintf(text.s, sizeof(text.s), "%" PRIu64 "d %" PRIu64 "h", days, hours % 24);
    else if (hours > 0)
        snprintf(text.s, sizeof(text.s), "%" PRIu64 "h %" PRIu64 "m", hours, minutes % 60);
    else if (minutes > 0)
        snprintf(text.s, sizeof(text.s), "%" PRIu64 "m %" PRIu64 "s", minutes, seconds % 60);
    else
        snprintf(text.s, sizeof(text.s), "%" PRIu64 "s", seconds);
    return text;
}

static struct nd_ctl_text count_of(uint64_t count, const char *unit)
{
    struct nd_ctl_text text = nd_ctl_count(count);
    size_t len = strlen(text.s);
    snprintf(text.s + len, sizeof(text.s) - len, " %s", unit);
    return text;
}

struct nd_ctl_text nd_ctl_entries(uint64_t count)
{
    return count_of(count, count == 1 ? "entry" : "entries");
}

struct nd_ctl_text nd_ctl_ms(const json_t *object, const char *key)
{
    double ms = nd_ctl_number(object, key);
    if (ms >= 100)
        return count_of(ms, "ms");

    struct nd_ctl_text text = { "-" };
    if (json_is_number(json_object_get(object, key)))
        snprintf(text.s, sizeof(text.s), "%.*f ms", ms < 10 ? 2 : 1, ms);
    return text;
}

static struct nd_ctl_text local_time(time_t when, const char *format)
{
    struct nd_ctl_text text = { "-" };
    struct tm local;
    if (localtime_r(&when, &local))
        strftime(text.s, sizeof(text.s), format, &local);
    return text;
}

struct nd_ctl_text nd_ctl_date(time_t when)
{
    return local_time(when, "%F");
}

struct nd_ctl_text nd_ctl_clock(time_t when)
{
    return local_time(when, "%T");
}

struct nd_ctl_client_text nd_ctl_client(const json_t *object)
{
    const char *pod = json_string_value(json_object_get(object, "pod"));
    struct nd_ctl_client_text text;
    snprintf(text.s, sizeof(text.s), "%s%s%s", nd_ctl_string(object, "client"), pod ? " " : "",
             pod ? pod : "");
    return text;
}

size_t nd_ctl_print_answer(const json_t *object, size_t most)
{
    const json_t *records = json_object_get(object, "answer");
    size_t shown = ND_MIN(json_array_size(records), most);
    for (size_t i = 0; i < shown; i++)
        printf("%s%s", i ? ", " : "", json_string_value(json_array_get(records, i)) ?: "-");
    if (shown < json_array_size(records) || nd_ctl_is_true(object, "cut"))
        fputs(", ...", stdout);
    return shown;
}
