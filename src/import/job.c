#include "import/job.h"

#include <errno.h>
#include <stdarg.h>
#include <string.h>

enum {
    MAX_MESSAGES = 5000,
    MESSAGE_BYTES = 400,
};

struct nd_import_memory {
    struct nd_import_memory *next;
    max_align_t bytes[];
};

void *nd_job_alloc(struct nd_job *job, size_t size)
{
    struct nd_import_memory *memory = calloc(1, sizeof(*memory) + size);
    if (!memory)
        longjmp(job->failed, ENOMEM);
    memory->next = job->result->memory;
    job->result->memory = memory;
    return memory->bytes;
}

void nd_import_deinit(struct nd_import *import)
{
    for (struct nd_import_memory *memory = import->memory, *next; memory; memory = next) {
        next = memory->next;
        free(memory);
    }
    *import = (struct nd_import){ 0 };
}

char *nd_job_copy(struct nd_job *job, const char *text, size_t len)
{
    return memcpy(nd_job_alloc(job, len + 1), text, len);
}

char *nd_job_format(struct nd_job *job, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    size_t size = (size_t)vsnprintf(NULL, 0, format, args) + 1;
    va_end(args);

    char *text = nd_job_alloc(job, size);
    va_start(args, format);
    vsnprintf(text, size, format, args);
    va_end(args);
    return text;
}

/* Inserts a message in order of line, unless it is a repeat. Unprintable bytes are replaced,
 * because messages quote the input and end up on a terminal and in comments. */
static void add(struct nd_job *job, struct nd_import_message **list, unsigned line,
                const char *format, va_list args)
{
    char text[MESSAGE_BYTES];
    vsnprintf(text, sizeof(text), format, args);
    for (char *c = text; *c; c++)
        if (*c < ' ' || *c > '~')
            *c = '?';

    bool is_note = list == &job->result->notes;
    for (const struct nd_import_message *old = *list; old; old = old->next)
        if ((is_note || old->line == line) && strcmp(old->text, text) == 0)
            return;
    while (*list && (*list)->line <= line)
        list = &(*list)->next;

    struct nd_import_message *message = nd_job_alloc(job, sizeof(*message));
    *message = (struct nd_import_message){ *list, line, nd_job_copy(job, text, strlen(text)) };
    *list = message;
    job->message_count++;
}

static void check_count(struct nd_job *job, unsigned line)
{
    if (job->message_count > MAX_MESSAGES)
        nd_job_fail(job, line, "over %d things cannot be carried over; is this a Corefile?",
                    MAX_MESSAGES);
}

void nd_job_note(struct nd_job *job, unsigned line, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    add(job, &job->result->notes, line, format, args);
    va_end(args);
    check_count(job, line);
}

void nd_job_leftover(struct nd_job *job, unsigned line, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    add(job, &job->result->leftovers, line, format, args);
    va_end(args);
    check_count(job, line);
}

void nd_job_fail(struct nd_job *job, unsigned line, const char *format, ...)
{
    job->result->leftovers = job->result->notes = NULL;
    va_list args;
    va_start(args, format);
    add(job, &job->result->leftovers, line, format, args);
    va_end(args);
    longjmp(job->failed, EINVAL);
}
