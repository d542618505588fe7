/* Tests which bucket of a histogram a value goes to, and the estimates made from the buckets. */
#include "stats/histogram.h"
#include "unit.h"

static size_t bucket_of(uint64_t value)
{
    struct nd_histogram histogram = { 0 };
    nd_histogram_add(&histogram, value, 1);
    size_t bucket = 0;
    while (!histogram.counts[bucket])
        bucket++;
    return bucket;
}

/* Prometheus takes a bound to mean "less or equal". */
START_TEST(a_bound_belongs_to_its_own_bucket)
{
    for (size_t i = 0; i + 1 < ND_HISTOGRAM_BUCKETS; i++) {
        ck_assert_uint_eq(bucket_of(nd_histogram_bound(i)), i);
        ck_assert_uint_eq(bucket_of(nd_histogram_bound(i) + 1), i + 1);
    }
    ck_assert_uint_eq(bucket_of(0), 0);
    ck_assert_uint_eq(bucket_of(UINT64_MAX), ND_HISTOGRAM_BUCKETS - 1);
}
END_TEST

START_TEST(a_difference_holds_only_what_was_added)
{
    struct nd_histogram then = { 0 };
    nd_histogram_add(&then, 100, 5);
    struct nd_histogram now = then;
    nd_histogram_add(&now, 100, 2);
    nd_histogram_add(&now, 5000, 1);

    struct nd_histogram added = nd_histogram_since(&now, &then);
    ck_assert_uint_eq(nd_histogram_count(&added), 3);
    ck_assert_uint_eq(added.counts[bucket_of(100)], 2);
    ck_assert_uint_eq(added.sum, 5200);
}
END_TEST

START_TEST(quantiles_of_an_even_spread_are_exact)
{
    struct nd_histogram histogram = { 0 };
    ck_assert_double_eq(nd_histogram_quantile(&histogram, 0.5), 0);

    for (uint64_t value = 1; value <= 4096; value++)
        nd_histogram_add(&histogram, value, 1);
    for (int percent = 0; percent <= 100; percent++)
        ck_assert_double_eq_tol(nd_histogram_quantile(&histogram, percent / 100.0), 40.96 * percent,
                                0.01);
}
END_TEST

START_TEST(a_small_tail_shows_in_p99_only)
{
    struct nd_histogram histogram = { 0 };
    nd_histogram_add(&histogram, 20, 980);
    nd_histogram_add(&histogram, 300000, 20);
    ck_assert_uint_eq(bucket_of(nd_histogram_quantile(&histogram, 0.5)), bucket_of(20));
    ck_assert_uint_eq(bucket_of(nd_histogram_quantile(&histogram, 0.99)), bucket_of(300000));
}
END_TEST

Suite *unit_suite(void)
{
    Suite *suite = suite_create("histogram");
    TCase *tcase = unit_case(suite, "histogram");
    tcase_add_test(tcase, a_bound_belongs_to_its_own_bucket);
    tcase_add_test(tcase, a_difference_holds_only_what_was_added);
    tcase_add_test(tcase, quantiles_of_an_even_spread_are_exact);
    tcase_add_test(tcase, a_small_tail_shows_in_p99_only);
    return suite;
}
