/* A queue of bytes that grows as needed. It has no size limit, so its user must enforce one. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* A buffer is allocated with at least this size, and keeps that much memory when it is empty, so
 * ordinary traffic needs no further allocation. */
#define ND_BUFFER_SMALL 4096

/* A zeroed struct is an empty buffer. The queued bytes are data[start] to data[end - 1]. */
struct nd_buffer {
    uint8_t *data;
    size_t start, end, capacity;
};

void nd_buffer_deinit(struct nd_buffer *buffer);

/* Makes room for at least len more bytes, and returns where they go, or NULL if out of memory.
 * The caller adds what it wrote to `end`. */
uint8_t *nd_buffer_reserve(struct nd_buffer *buffer, size_t len);

/* Frees the buffer's memory if it is empty and has grown beyond ND_BUFFER_SMALL. */
void nd_buffer_trim(struct nd_buffer *buffer);

static inline size_t nd_buffer_len(const struct nd_buffer *buffer)
{
    return buffer->end - buffer->start;
}
