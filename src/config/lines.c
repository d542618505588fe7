#include "config/lines.h"

#include <string.h>

struct nd_span nd_span_of_file(const char *text, size_t len)
{
    bool has_mark = len >= 3 && memcmp(text, "\xef\xbb\xbf", 3) == 0;
    return (struct nd_span){ text + (has_mark ? 3 : 0), text + len };
}

struct nd_span nd_span_next_line(struct nd_span *text, const char *comment_marks)
{
    struct nd_span line = { text->at, text->at };
    while (line.end < text->end && *line.end != '\n' && *line.end != '\r')
        line.end++;

    text->at = line.end + (line.end < text->end);
    if (text->at < text->end && *line.end == '\r' && *text->at == '\n')
        text->at++;

    for (; *comment_marks; comment_marks++)
        line.end = memchr(line.at, *comment_marks, line.end - line.at) ?: line.end;
    return line;
}

static bool is_space(char c)
{
    return c == ' ' || c == '\t' || c == '\v' || c == '\f' || c == '\0';
}

bool nd_span_next_word(struct nd_span *line, char *out, size_t size)
{
    while (line->at < line->end && is_space(*line->at))
        line->at++;

    size_t len = 0;
    for (; line->at < line->end && !is_space(*line->at); line->at++)
        if (len + 1 < size)
            out[len++] = *line->at;
    out[len] = '\0';
    return len > 0;
}
