/* The memory and messages of one import. All memory lasts until nd_import_deinit, so a failure can
 * jump straight out, and nothing here returns an error. */
#pragma once

#include <setjmp.h>

#include "import/import.h"

struct nd_job {
    struct nd_import *result;
    size_t message_count;
    jmp_buf failed; /* is given a positive errno */
};

/* Zeroed. */
__attribute__((returns_nonnull)) void *nd_job_alloc(struct nd_job *job, size_t size);
char *nd_job_copy(struct nd_job *job, const char *text, size_t len);
ND_PRINTF(2)
__attribute__((nonnull)) char *nd_job_format(struct nd_job *job, const char *format, ...);

/* A note is made once, however many lines give rise to it. */
ND_PRINTF(3) void nd_job_note(struct nd_job *job, unsigned line, const char *format, ...);
ND_PRINTF(3) void nd_job_leftover(struct nd_job *job, unsigned line, const char *format, ...);
_Noreturn ND_PRINTF(3) void nd_job_fail(struct nd_job *job, unsigned line, const char *format, ...);
