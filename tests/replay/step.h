/* One step of a scenario, taken apart word by word. Any error ends the process. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "util/macro.h"

#define STEP_MAX 1024

struct step {
    char text[STEP_MAX];
    char *words[32];
    size_t count;
    char *records; /* what follows the first `|`, or NULL */
};

/* Sets the file and line that error messages give. */
void step_locate(const char *path, unsigned line);

ND_PRINTF(1) _Noreturn void step_fail(const char *format, ...);

void step_split(struct step *step, const char *text);

/* Each of these functions removes from the step the word that it reads. */
const char *step_word(struct step *step);
unsigned step_choice(struct step *step, const char *const *choices, size_t count);
uint64_t step_number(struct step *step);
uint64_t step_duration_ms(struct step *step);
bool step_flag(struct step *step, const char *name);
long step_option(struct step *step, const char *name, long fallback);

/* Fails if anything is left unread. */
void step_end(const struct step *step);
