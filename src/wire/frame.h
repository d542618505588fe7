/* Puts DNS messages into a byte stream and takes them out. Each message follows its two-byte length
 * (RFC 1035 section 4.2.2). This module does no I/O. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "util/buffer.h"

/* How many bytes must still come before the first message can be taken; 0 if it is whole. */
size_t nd_frame_missing(const struct nd_buffer *stream);

/* Removes the first message and returns it, or returns NULL if it is incomplete. The pointer is
 * valid until the next nd_buffer_reserve or nd_buffer_trim on the buffer. */
const uint8_t *nd_frame_take(struct nd_buffer *stream, size_t *len);

/* Appends a message of at most ND_MESSAGE_MAX bytes. Returns 0 or -ENOMEM. */
int nd_frame_put(struct nd_buffer *stream, const uint8_t *msg, size_t len);
