#include "util/scrub.h"

#include <stddef.h>
#include <stdint.h>

/* Returns the length of the character at `at`, or 0 if it is a control or malformed (RFC 3629). */
static size_t printable_len(const uint8_t *at)
{
    if (*at < 0x80)
        return *at >= ' ' && *at <= '~';
    if (*at < 0xc0 || *at >= 0xf8)
        return 0;

    size_t len = *at < 0xe0 ? 2 : *at < 0xf0 ? 3 : 4;
    uint32_t code = *at & (0x7f >> len);
    for (size_t i = 1; i < len; i++) {
        if ((at[i] & 0xc0) != 0x80)
            return 0;
        code = code << 6 | (at[i] & 0x3f);
    }

    /* The lowest code point for each length. A lower one is a control character or an overlong
     * encoding. */
    static const uint32_t lowest[] = { [2] = 0xa0, [3] = 0x800, [4] = 0x10000 };
    return code >= lowest[len] && code <= 0x10ffff && (code < 0xd800 || code > 0xdfff) ? len : 0;
}

void nd_scrub(char *text)
{
    while (*text) {
        size_t len = printable_len((const uint8_t *)text);
        if (len)
            text += len;
        else
            *text++ = '?';
    }
}
