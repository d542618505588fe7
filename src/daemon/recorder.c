#include "daemon/recorder.h"

#include "util/clock.h"

/* While this much is queued for the other daemon, new replies are not sent to its history. */
#define BACKLOG_MAX_BYTES (1 << 20)

static int recipient_link(const struct nd_life *life)
{
    return nd_phase_tasks[life->phase].has_control ? ND_NO_LINK : nd_life_replacement_link(life);
}

static int64_t boot_offset_ms(void)
{
    return -nd_clock_host_offset_us() / 1000;
}

static size_t backlog(const struct nd_recorder *recorder)
{
    const struct nd_life_io *io = &recorder->life->cx.io;
    return io->backlog(io->ctx, recorder->link);
}

static void send_piece(struct nd_recorder *recorder)
{
    struct nd_transfer *transfer = recorder->transfer;
    if (transfer->len)
        nd_life_send(&recorder->life->cx, recorder->link, ND_PACKET_HISTORY, transfer->piece,
                     transfer->len);
    transfer->len = 0;
}

void nd_recorder_deinit(struct nd_recorder *recorder)
{
    nd_history_reader_free(ND_MOVE(recorder->reader));
    free(ND_MOVE(recorder->transfer));
}

bool nd_recorder_is_due(const struct nd_recorder *recorder)
{
    int link = recipient_link(recorder->life);
    return link != ND_NO_LINK && (!recorder->transfer || recorder->link != link);
}

static void begin(struct nd_recorder *recorder, uint64_t now_ms)
{
    nd_recorder_deinit(recorder);
    recorder->transfer = calloc(1, sizeof(*recorder->transfer));
    if (!recorder->transfer)
        return;

    recorder->link = recipient_link(recorder->life);
    recorder->passed_on_ms = now_ms;
    recorder->transfer->boot_offset_ms = boot_offset_ms();
    uint64_t began_ms = nd_history_began_ms(recorder->history);
    if (began_ms != ND_NEVER) {
        nd_transfer_add_start(recorder->transfer, began_ms);
        recorder->reader = nd_history_reader_new(recorder->history);
    }
}

static void add_gap(void *ctx, const struct nd_history_gap *gap)
{
    struct nd_recorder *recorder = ctx;
    if (!nd_transfer_has_room(recorder->transfer))
        send_piece(recorder);
    nd_transfer_add_gap(recorder->transfer, gap);
}

/* The gaps are sent last, because the receiver can charge a gap to a client only if it already has
 * rows of that client. */
static void fill_piece(struct nd_recorder *recorder)
{
    while (recorder->reader && nd_transfer_has_room(recorder->transfer)) {
        const struct nd_history_row *row = nd_history_read(recorder->reader);
        if (row) {
            nd_transfer_add_row(recorder->transfer, row);
        } else {
            nd_history_reader_free(ND_MOVE(recorder->reader));
            nd_history_each_gap(recorder->history, add_gap, recorder);
        }
    }
}

void nd_recorder_step(struct nd_recorder *recorder, uint64_t now_ms)
{
    if (recipient_link(recorder->life) == ND_NO_LINK)
        nd_recorder_deinit(recorder);
    else if (nd_recorder_is_due(recorder))
        begin(recorder, now_ms);

    while (recorder->reader && !backlog(recorder)) {
        fill_piece(recorder);
        send_piece(recorder);
    }
    if (recorder->transfer)
        send_piece(recorder);
}

/* Queries that were still waiting when another daemon took over are answered by this daemon, but
 * recorded in the other daemon's history. */
void nd_recorder_add(struct nd_recorder *recorder, const struct nd_event *event)
{
    if (!recorder->transfer || nd_phase_tasks[recorder->life->phase].answers ||
        recorder->link != recipient_link(recorder->life) || backlog(recorder) > BACKLOG_MAX_BYTES) {
        nd_history_add(recorder->history, event);
        return;
    }

    if (!nd_transfer_has_room(recorder->transfer))
        send_piece(recorder);
    struct nd_history_row row = nd_history_row_of(event);
    nd_transfer_add_row(recorder->transfer, &row);
}

/* An older daemon may still be sending its history after this daemon has itself handed over, so
 * those pieces are forwarded to the successor. They cannot have come from the successor, which
 * sends its history back only once this daemon serves again, or if both are stopping. */
void nd_recorder_receive(struct nd_recorder *recorder, const uint8_t *piece, size_t len)
{
    struct nd_life *life = recorder->life;
    if (recorder->transfer && recorder->link == recipient_link(life) &&
        !nd_phase_tasks[life->phase].stopping) {
        nd_life_send(&life->cx, recorder->link, ND_PACKET_HISTORY, piece, len);
        return;
    }
    nd_transfer_read(recorder->history, piece, len, boot_offset_ms(), recorder->passed_on_ms,
                     nd_now_ms());
}
