/* Holds the memory and messages of one import. All memory is freed together by nd_import_deinit. A
 * failure can therefore longjmp straight out of the import, and no function returns an error. */
#pragma once

#include <setjmp.h>

#include "import/import.h"

struct nd_job {
    struct nd_import *result;
    size_t message_count;
    jmp_buf failed; /* a failure jumps here with a positive errno */
};

/* Returns zeroed memory. */
__attribute__((returns_nonnull)) void *nd_job_alloc(struct nd_job *job, size_t size);
char *nd_job_copy(struct nd_job *job, const char *text, size_t len);
ND_PRINTF(2)
__attribute__((nonnull)) char *nd_job_format(struct nd_job *job, const char *format, ...);

/* Adds a note: something that needs no setting, differs a little, or was assumed. The same note is
 * added only once, however many lines cause it. */
ND_PRINTF(3) void nd_job_note(struct nd_job *job, unsigned line, const char *format, ...);

/* Adds a leftover: something that could not be translated, and that the user must deal with. */
ND_PRINTF(3) void nd_job_leftover(struct nd_job *job, unsigned line, const char *format, ...);

/* Ends the import, with this as its only message. */
_Noreturn ND_PRINTF(3) void nd_job_fail(struct nd_job *job, unsigned line, const char *format, ...);
