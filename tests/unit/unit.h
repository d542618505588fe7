/* What every unit test program shares. */
#pragma once

#include <check.h>

/* Each program defines this. */
Suite *unit_suite(void);

/* Moves this process into a network of its own, with only loopback. */
void unit_enter_network(void);
