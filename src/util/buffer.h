/* A queue of bytes that grows as needed. Its user sets the bound. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* A buffer starts at this size, and keeps it when empty, so common traffic allocates nothing. */
#define ND_BUFFER_SMALL 4096

/* All zeroes is an empty buffer. The bytes queued are those from start to end. */
struct nd_buffer {
    uint8_t *data;
    size_t start, end, capacity;
};

void nd_buffer_deinit(struct nd_buffer *buffer);

/* Makes room for at least len more bytes, and returns where they go, or NULL if out of memory.
 * The caller adds what it wrote to `end`. */
uint8_t *nd_buffer_reserve(struct nd_buffer *buffer, size_t len);

/* Gives back the memory of a buffer that has grown, if it is empty. */
void nd_buffer_trim(struct nd_buffer *buffer);

static inline size_t nd_buffer_len(const struct nd_buffer *buffer)
{
    return buffer->end - buffer->start;
}
