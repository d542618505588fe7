#include "history/transfer.h"

#include <string.h>

#include "util/macro.h"
#include "wire/name.h"
#include "wire/reader.h"

/* Any two releases must be able to hand over to each other, so no letter in this file may ever
 * change its meaning. */
enum kind {
    ROW = 'R',
    GAP = 'G',
    START = 'S',
};

static const char outcome_letters[] = {
    [ND_OUTCOME_HIT] = 'h',     [ND_OUTCOME_LOCAL] = 'l',  [ND_OUTCOME_BAD_QUERY] = 'q',
    [ND_OUTCOME_BLOCKED] = 'b', [ND_OUTCOME_PINNED] = 'p', [ND_OUTCOME_FETCHED] = 'u',
    [ND_OUTCOME_STALE] = 's',   [ND_OUTCOME_FAILED] = 'f',
};

static const char cause_letters[] = {
    [ND_GAP_OLDEST] = 'o',
    [ND_GAP_CROWDING] = 'c',
    [ND_GAP_UNTALLIED] = 'k',
};

#define ITEM_MAX (ND_HISTORY_BODY_MAX + ND_HISTORY_POD_MAX + 128)

bool nd_transfer_has_room(const struct nd_transfer *transfer)
{
    return transfer->len + ITEM_MAX <= sizeof(transfer->piece);
}

/* Every item begins with its length, its kind and a time. */
static uint8_t *begin_item(struct nd_transfer *transfer, enum kind kind, uint64_t time_ms)
{
    uint8_t *at = transfer->piece + transfer->len + 2;
    *at++ = kind;
    return nd_put64(at, time_ms + transfer->boot_offset_ms);
}

static void end_item(struct nd_transfer *transfer, const uint8_t *end)
{
    uint8_t *start = transfer->piece + transfer->len;
    nd_put16(start, end - start - 2);
    transfer->len += end - start;
}

static uint8_t *put_client(uint8_t *at, const union nd_addr *client, const char *pod)
{
    struct in6_addr mapped = nd_addr_mapped(client);
    size_t len = pod ? strnlen(pod, ND_HISTORY_POD_MAX) : 0;
    return mempcpy(nd_put16(mempcpy(at, &mapped, sizeof(mapped)), len), pod ?: "", len);
}

/* Writes the question and as much of the answer section as a row keeps. */
static uint8_t *put_message(uint8_t *at, const struct nd_event *event, uint8_t *is_cut)
{
    const uint8_t *body = event->answer ? event->answer->body : event->question;
    size_t len = nd_name_len(body) + 4, records = 0;
    for (; event->answer && records < event->answer->counts[ND_SECTION_ANSWER]; records++) {
        size_t end = nd_answer_skip_data(body, nd_answer_skip_name(body, len));
        *is_cut |= end > ND_HISTORY_BODY_MAX;
        if (end > ND_HISTORY_BODY_MAX)
            break;
        len = end;
    }

    memset(at, 0, ND_HEADER_SIZE);
    nd_put16(at + ND_AT_FLAGS, ND_FLAG_QR);
    nd_put16(at + ND_AT_QDCOUNT, 1);
    nd_put16(at + ND_AT_COUNTS, records);
    return mempcpy(at + ND_HEADER_SIZE, body, len);
}

void nd_transfer_add_row(struct nd_transfer *transfer, const struct nd_history_row *row)
{
    const struct nd_event *event = &row->event;
    uint8_t *at = put_client(begin_item(transfer, ROW, event->first_ms), event->client, event->pod);
    *at++ = outcome_letters[event->outcome];
    *at++ = event->rcode;
    uint8_t *is_cut = at++;
    *is_cut = row->is_cut;
    at = nd_put32(nd_put32(at, event->last_ms - event->first_ms), event->total_us);
    for (size_t source = 0; source < ND_SOURCES; source++)
        at = nd_put32(at, row->counts[source]);
    end_item(transfer, event->question ? put_message(at, event, is_cut) : at);
}

void nd_transfer_add_gap(struct nd_transfer *transfer, const struct nd_history_gap *gap)
{
    uint8_t *at = begin_item(transfer, GAP, gap->until_ms);
    *at++ = cause_letters[gap->cause];
    at = nd_put64(at, gap->replies);
    end_item(transfer, gap->client ? put_client(at, gap->client, gap->pod) : at);
}

void nd_transfer_add_start(struct nd_transfer *transfer, uint64_t began_ms)
{
    end_item(transfer, begin_item(transfer, START, began_ms));
}

struct client {
    union nd_addr addr;
    char pod[ND_HISTORY_POD_MAX + 1];
};

/* Reads a letter, and returns its index in `letters`. An unknown letter fails the reader. */
static size_t read_letter(struct nd_reader *item, const char *letters, size_t count)
{
    const char *found = memchr(letters, nd_read8(item), count);
    if (!found)
        nd_read_fail(item);
    return found ? found - letters : 0;
}

static void read_client(struct nd_reader *item, struct client *out)
{
    const uint8_t *mapped = nd_read_bytes(item, sizeof(struct in6_addr));
    size_t len = nd_read16(item);
    if (!mapped || len > ND_HISTORY_POD_MAX) {
        nd_read_fail(item);
        return;
    }

    *out = (struct client){ .addr = nd_addr_unmapped(mapped) };
    for (size_t i = 0; i < len; i++) {
        uint8_t byte = nd_read8(item);
        out->pod[i] = byte > ' ' && byte <= '~' ? (char)byte : '?';
    }
}

/* Reads the rest of the item as a DNS message. */
static void read_message(struct nd_reader *item, union nd_answer_buffer *out)
{
    size_t len = nd_read_left(item);
    const uint8_t *msg = nd_read_bytes(item, len);
    struct nd_key key;
    struct nd_answer_facts facts;
    if (nd_key_read(&key, msg, len, 0) < 0 || nd_answer_parse(&key, msg, len, out, &facts) < 0)
        nd_read_fail(item);
}

static void read_row(struct nd_history *history, struct nd_reader *item, uint64_t first_ms,
                     uint64_t now_ms)
{
    struct client client;
    struct nd_history_row row = { .event = { .client = &client.addr, .first_ms = first_ms } };
    struct nd_event *event = &row.event;
    read_client(item, &client);
    event->outcome = read_letter(item, outcome_letters, sizeof(outcome_letters));
    event->rcode = nd_read8(item);
    row.is_cut = nd_read8(item);
    uint64_t last_ms = first_ms + nd_read32(item);
    event->last_ms = ND_MIN(last_ms, now_ms);
    event->total_us = nd_read32(item);
    for (size_t source = 0; source < ND_SOURCES; source++)
        row.counts[source] = nd_read32(item);

    union nd_answer_buffer buffer;
    if (nd_read_left(item)) {
        read_message(item, &buffer);
        event->answer = &buffer.answer;
        event->question = buffer.answer.body;
    }
    if (item->failed)
        return;
    event->pod = *client.pod ? client.pod : NULL;
    nd_history_restore(history, &row, now_ms);
}

static void read_gap(struct nd_history *history, struct nd_reader *item, uint64_t until_ms)
{
    struct client client;
    struct nd_history_gap gap = { .until_ms = until_ms };
    gap.cause = read_letter(item, cause_letters, sizeof(cause_letters));
    gap.replies = nd_read64(item);
    if (gap.cause == ND_GAP_CROWDING) {
        read_client(item, &client);
        gap.client = &client.addr;
        gap.pod = client.pod;
    }
    if (!item->failed)
        nd_history_add_gap(history, &gap);
}

void nd_transfer_read(struct nd_history *history, const uint8_t *piece, size_t len,
                      int64_t boot_offset_ms, uint64_t after_ms, uint64_t now_ms)
{
    for (struct nd_reader reader = { .msg = piece, .end = len }; nd_read_left(&reader);) {
        struct nd_reader item = { .end = nd_read16(&reader) };
        item.msg = nd_read_bytes(&reader, item.end);
        if (reader.failed)
            return;

        /* No later code expects a time in the future, so none is believed. */
        enum kind kind = nd_read8(&item);
        uint64_t time_ms = nd_read64(&item) - boot_offset_ms;
        time_ms = ND_MIN(time_ms, now_ms);
        if (item.failed || time_ms < after_ms)
            continue;

        if (kind == ROW)
            read_row(history, &item, time_ms, now_ms);
        else if (kind == GAP)
            read_gap(history, &item, time_ms);
        else if (kind == START)
            nd_history_extend_back(history, time_ms);
    }
}
