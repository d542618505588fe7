/* Tests iteration over a list. */
#include "unit.h"
#include "util/list.h"

static struct nd_list list;
static struct item {
    int value;
    struct nd_list link;
} items[4];

static void fill(void)
{
    nd_list_init(&list);
    for (size_t i = 0; i < ND_LEN(items); i++) {
        items[i].value = i + 1;
        nd_list_append(&list, &items[i].link);
    }
}

START_TEST(a_walk_may_remove_its_item)
{
    fill();
    int digits = 0;
    ND_LIST_FOR_EACH (struct item, item, &list, link) {
        digits = digits * 10 + item->value;
        nd_list_remove(&item->link);
    }
    ck_assert_int_eq(digits, 1234);
    ck_assert(nd_list_empty(&list));
}
END_TEST

START_TEST(break_and_continue_work_as_in_any_loop)
{
    fill();
    int digits = 0;
    ND_LIST_FOR_EACH (struct item, item, &list, link) {
        if (item->value == 1)
            continue;
        if (item->value == 3)
            break;
        digits = digits * 10 + item->value;
    }
    ck_assert_int_eq(digits, 2);
}
END_TEST

Suite *unit_suite(void)
{
    Suite *suite = suite_create("list");
    TCase *tcase = unit_case(suite, "list");
    tcase_add_test(tcase, a_walk_may_remove_its_item);
    tcase_add_test(tcase, break_and_continue_work_as_in_any_loop);
    return suite;
}
