/* What every target has: an entry point, an input to take apart, and rules that abort. */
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

/* 0 once the input is used up. */
uint8_t input_byte(struct input *input);

/* Up to len bytes. */
struct input input_take(struct input *input, size_t len);

/* All before the next line of "--". Unlike a length, such a mark survives insertions. */
struct input input_part(struct input *input);

/* Copies with no byte to spare, so that the sanitizer sees a read past the end. Text is followed by
 * a zero byte. The caller frees them. */
uint8_t *input_copy(struct input input);
char *input_text(struct input input);

/* Zeroed, and never NULL. */
void *allocate(size_t size);
