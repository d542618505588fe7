/* Tests how a TCP stream is split into DNS messages, wherever its reads end. */
#include <string.h>

#include "unit.h"
#include "util/macro.h"
#include "wire/frame.h"

START_TEST(frames_survive_any_split)
{
    static const uint8_t bytes[] = "\0\3one\0\0\0\5three\0\4fo";
    ND_AUTO(nd_buffer_deinit) struct nd_buffer stream = { 0 };
    char got[32] = "", *at = got;

    for (size_t done = 0, step; (step = ND_MIN((size_t)_i, sizeof(bytes) - 1 - done));) {
        memcpy(nd_buffer_reserve(&stream, step), bytes + done, step);
        stream.end += step;
        done += step;

        size_t len;
        for (const uint8_t *msg; (msg = nd_frame_take(&stream, &len));)
            at += sprintf(at, "[%.*s]", (int)len, msg);
    }
    ck_assert_str_eq(got, "[one][][three]");
    ck_assert_uint_eq(nd_frame_missing(&stream), 2);
}
END_TEST

Suite *unit_suite(void)
{
    Suite *suite = suite_create("frame");
    TCase *tcase = unit_case(suite, "frame");
    tcase_add_loop_test(tcase, frames_survive_any_split, 1, 19);
    return suite;
}
