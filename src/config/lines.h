/* Splits the text of a resolv.conf or hosts file into lines and words. It accepts any bytes. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define ND_NBSP "\xc2\xa0" /* the no-break space, which comes with text pasted from a web page */

struct nd_span {
    const char *at, *end;
};

/* Returns the file's text without the byte-order mark that some editors put at its start. */
struct nd_span nd_span_of_file(const char *text, size_t len);

/* Removes the next line from *text, and returns it without its comment. A line ends with LF, CR or
 * both. Any character in comment_marks starts a comment. */
struct nd_span nd_span_next_line(struct nd_span *text, const char *comment_marks);

/* Removes the next word from *line, and copies as much of it as fits to `out`. Returns false at the
 * end of the line. */
bool nd_span_next_word(struct nd_span *line, char *out, size_t size);
