#include "wire/frame.h"

#include <assert.h>
#include <errno.h>
#include <string.h>

#include "wire/dns.h"

#define PREFIX_SIZE 2

size_t nd_frame_missing(const struct nd_buffer *stream)
{
    size_t have = nd_buffer_len(stream);
    size_t need = PREFIX_SIZE;
    if (have >= PREFIX_SIZE)
        need += nd_get16(stream->data + stream->start);
    return need > have ? need - have : 0;
}

const uint8_t *nd_frame_take(struct nd_buffer *stream, size_t *len)
{
    if (nd_frame_missing(stream) > 0)
        return NULL;

    const uint8_t *frame = stream->data + stream->start;
    *len = nd_get16(frame);
    stream->start += PREFIX_SIZE + *len;
    return frame + PREFIX_SIZE;
}

int nd_frame_put(struct nd_buffer *stream, const uint8_t *msg, size_t len)
{
    assert(len <= ND_MESSAGE_MAX);

    uint8_t *frame = nd_buffer_reserve(stream, PREFIX_SIZE + len);
    if (!frame)
        return -ENOMEM;

    memcpy(nd_put16(frame, len), msg, len);
    stream->end += PREFIX_SIZE + len;
    return 0;
}
