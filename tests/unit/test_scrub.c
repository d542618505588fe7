/* Tests that untrusted text is reduced to printable UTF-8. */
#include <stdio.h>

#include "unit.h"
#include "util/scrub.h"

static const struct {
    const char *text, *want;
} texts[] = {
    { " plain ~", " plain ~" },
    { "a\n\t\x1b[0m\x7f", "a???[0m?" },
    { "\xc2\x9b", "??" }, /* a terminal may read this control as ESC [ */
    { "\xc3\xbc \xe2\x82\xac \xf4\x8f\xbf\xbf", "\xc3\xbc \xe2\x82\xac \xf4\x8f\xbf\xbf" },
    { "cut short \xe2\x82", "cut short ??" },
    { "\xe2 \x82 \xff", "? ? ?" },
    { "too long \xc0\xaf \xe0\x9f\xbf \xf0\x8f\xbf\xbf", "too long ?? ??? ????" },
    { "surrogate \xed\xa0\x80", "surrogate ???" },
    { "too high \xf4\x90\x80\x80", "too high ????" },
};

START_TEST(only_printable_utf8_remains)
{
    char text[64];
    snprintf(text, sizeof(text), "%s", texts[_i].text);
    nd_scrub(text);
    ck_assert_str_eq(text, texts[_i].want);
}
END_TEST

Suite *unit_suite(void)
{
    Suite *suite = suite_create("scrub");
    TCase *tcase = unit_case(suite, "scrub");
    UNIT_ADD_ROWS(tcase, only_printable_utf8_remains, texts);
    return suite;
}
