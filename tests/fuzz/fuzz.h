/* What every fuzz target shares: its entry point, ways to take its input apart, and REQUIRE. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "util/macro.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#define REQUIRE(rule) ((rule) ? (void)0 : broken(__FILE__, __LINE__, #rule))

_Noreturn void broken(const char *file, int line, const char *rule);

/* Borrowed bytes, which are used up from the front. */
struct input {
    const uint8_t *bytes;
    size_t len;
};

/* Takes one byte, or returns 0 if the input is used up. */
uint8_t input_byte(struct input *input);

/* Takes up to `len` bytes. */
struct input input_take(struct input *input, size_t len);

/* Takes everything before the next line of "--". Unlike a length prefix, such a separator stays
 * valid when the fuzzer inserts bytes. */
struct input input_part(struct input *input);

/* Both return a copy with no byte to spare, so that the sanitizer sees a read past its end. Text is
 * followed by a zero byte. The caller frees the copy. */
uint8_t *input_copy(struct input input);
char *input_text(struct input input);

/* Returns zeroed memory, and never NULL. */
void *allocate(size_t size);
