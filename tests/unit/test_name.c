/* Tests domain names: their text form, which zone they are in, and reading them from a message. */
#include <errno.h>
#include <string.h>

#include "messages.h"
#include "wire/name.h"
#include "wire/reader.h"

#define X61 "xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx"
#define X63 X61 "xx"

static const struct {
    const char *label, *text, *want;
} texts[] = {
    { "root", ".", "." },
    { "lower case, final dot", "Db.EXAMPLE", "db.example." },
    { "escapes", "a\\.b.\\000\\255", "a\\.b.\\000\\255." },
    { "zone-file syntax", "$a.\"b;.@.(\\032)", "\\$a.\\\"b\\;.\\@.\\(\\032\\)." },
    { "255 bytes", X63 "." X63 "." X63 "." X61, X63 "." X63 "." X63 "." X61 "." },
    { "256 bytes", X63 "." X63 "." X63 "." X61 "x", NULL },
    { "long label", X63 "x", NULL },
    { "empty label", "a..b", NULL },
    { "empty", "", NULL },
};

START_TEST(text_is_read_and_written)
{
    struct nd_name name;
    int got = nd_name_parse(texts[_i].text, &name);
    ck_assert_msg(got == (texts[_i].want ? 0 : -EINVAL), "%s: got %d", texts[_i].label, got);
    if (got == 0) {
        struct nd_name_text text = nd_name_text(name.wire);
        ck_assert_str_eq(text.s, texts[_i].want);
    }
}
END_TEST

static const struct {
    const char *label, *name, *zone;
    bool want;
} zones[] = {
    { "itself", "\1a", "\1a", true },
    { "below", "\1b\1a", "\1a", true },
    { "root", "\1a", "", true },
    { "above", "\1a", "\1b\1a", false },
    { "same bytes inside a label", "\3b\1a", "\1a", false },
};

START_TEST(zones_end_at_labels)
{
    bool got = nd_name_within((const uint8_t *)zones[_i].name, (const uint8_t *)zones[_i].zone);
    ck_assert_msg(got == zones[_i].want, "%s", zones[_i].label);
}
END_TEST

/* The name under test follows a header and the name "a.", at offset 12. */
#define MESSAGE(name) "............\1a\0" name, 15 + sizeof(name) - 1

static const struct {
    const char *label, *msg;
    size_t len;
    const char *want;
} wires[] = {
    { "case is kept", MESSAGE("\1B\0"), "\1B" },
    { "pointer", MESSAGE("\1b\300\14"), "\1b\1a" },
    { "255 bytes", MESSAGE("\77" X63 "\77" X63 "\77" X63 "\75" X61 "\0"),
      "\77" X63 "\77" X63 "\77" X63 "\75" X61 },
    { "too long by its pointer", MESSAGE("\77" X63 "\77" X63 "\77" X63 "\75" X61 "\300\14"), NULL },
    { "pointer to itself", MESSAGE("\300\17"), NULL },
    { "loop through a label", MESSAGE("\1b\300\17"), NULL },
    { "forward pointer", MESSAGE("\300\21\0"), NULL },
    { "pointer into the header", MESSAGE("\300\13"), NULL },
    { "half a pointer", MESSAGE("\300"), NULL },
    { "cut label", MESSAGE("\3ww"), NULL },
    { "no root", MESSAGE("\1b"), NULL },
    { "reserved label type", MESSAGE("\200\14"), NULL },
};

START_TEST(only_sound_names_are_read)
{
    uint8_t *msg = exact_copy(wires[_i].msg, wires[_i].len), name[ND_NAME_MAX];
    struct nd_reader reader = { .msg = msg, .at = 15, .end = wires[_i].len };
    size_t len = nd_read_name(&reader, name);
    free(msg);

    const char *want = wires[_i].want ? wires[_i].want : "";
    ck_assert_msg(reader.failed == !wires[_i].want, "%s", wires[_i].label);
    ck_assert_uint_eq(len, strlen(want) + 1);
    ck_assert_mem_eq(name, want, len);
    ck_assert_uint_eq(nd_read_left(&reader), 0);
}
END_TEST

Suite *unit_suite(void)
{
    Suite *suite = suite_create("name");
    TCase *tcase = unit_case(suite, "name");
    UNIT_ADD_ROWS(tcase, text_is_read_and_written, texts);
    UNIT_ADD_ROWS(tcase, zones_end_at_labels, zones);
    UNIT_ADD_ROWS(tcase, only_sound_names_are_read, wires);
    return suite;
}
