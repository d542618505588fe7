#include "util/buffer.h"

#include <stdlib.h>
#include <string.h>

#include "util/macro.h"

void nd_buffer_deinit(struct nd_buffer *buffer)
{
    free(buffer->data);
    *buffer = (struct nd_buffer){ 0 };
}

uint8_t *nd_buffer_reserve(struct nd_buffer *buffer, size_t len)
{
    size_t queued = nd_buffer_len(buffer);

    if (buffer->start > 0 && (queued == 0 || buffer->capacity - buffer->end < len)) {
        memmove(buffer->data, buffer->data + buffer->start, queued);
        buffer->start = 0;
        buffer->end = queued;
    }

    if (buffer->capacity - buffer->end < len) {
        size_t capacity = ND_MAX(queued + queued / 2 + len, ND_BUFFER_SMALL);
        uint8_t *data = realloc(buffer->data, capacity);
        if (!data)
            return NULL;
        buffer->data = data;
        buffer->capacity = capacity;
    }
    return buffer->data + buffer->end;
}

void nd_buffer_trim(struct nd_buffer *buffer)
{
    if (nd_buffer_len(buffer) == 0 && buffer->capacity > ND_BUFFER_SMALL)
        nd_buffer_deinit(buffer);
}
