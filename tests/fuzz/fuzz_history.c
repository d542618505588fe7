/* Fuzzes the reader of the history that another daemon hands over. */
#include <string.h>

#include "fuzz.h"
#include "history/reader.h"
#include "history/transfer.h"
#include "wire/text.h"

#define NOW_MS (UINT64_C(400) * 24 * 3600 * 1000)
#define BUDGET_BYTES (64 << 10)

static struct nd_history *history_new(size_t max_bytes)
{
    struct nd_history *history = nd_history_new(&(struct nd_secret){ 1, 2 });
    REQUIRE(history && nd_history_resize(history, max_bytes, NOW_MS) == 0);
    return history;
}

static void require_text(ND_UNUSED void *ctx, const char *text)
{
    for (; *text; text++)
        REQUIRE(*text >= ' ' && *text <= '~');
}

/* Passes each row on to `successor`, unless that is NULL. Returns the number of rows. */
static size_t check_rows(struct nd_history *history, struct nd_history *successor)
{
    static struct nd_transfer transfer;
    struct nd_history_reader *reader = nd_history_reader_new(history);
    size_t count = 0;
    uint64_t previous_ms = 0;

    for (const struct nd_history_row *row; (row = nd_history_read(reader)); count++) {
        REQUIRE(row->event.first_ms >= previous_ms && row->event.first_ms <= NOW_MS);
        previous_ms = row->event.first_ms;
        require_text(NULL, row->event.pod ?: "");
        if (row->event.answer)
            nd_answer_brief(row->event.answer, ND_ANSWER_TEXT_BYTES, require_text, NULL);

        transfer.len = 0;
        nd_transfer_add_row(&transfer, row);
        if (successor)
            nd_transfer_read(successor, transfer.piece, transfer.len, 0, 0, NOW_MS);
    }
    nd_history_reader_free(reader);
    return count;
}

static void check_gap(ND_UNUSED void *ctx, const struct nd_history_gap *gap)
{
    REQUIRE(gap->until_ms <= NOW_MS && (gap->cause == ND_GAP_CROWDING) == (gap->client != NULL));
    require_text(NULL, gap->pod ?: "");
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct nd_history *history = history_new(BUDGET_BYTES),
                      *successor = history_new(4 * BUDGET_BYTES);
    for (struct input input = { data, size }; input.len;) {
        struct input piece = input_part(&input);
        ND_AUTO(nd_freep) uint8_t *bytes = input_copy(piece);
        nd_transfer_read(history, bytes, piece.len, 0, 0, NOW_MS);
    }

    size_t rows = check_rows(history, successor);
    REQUIRE(check_rows(successor, NULL) == rows);
    nd_history_each_gap(history, check_gap, NULL);
    nd_history_free(history);
    nd_history_free(successor);
    return 0;
}
