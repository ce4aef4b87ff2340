/* What every unit test includes: cmocka with the headers that it needs first, and helpers. */
#ifndef NT_TESTS_UNIT_H
#define NT_TESTS_UNIT_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

void assert_contains(const char *text, const char *part);

/* The next number of a seeded sequence, the same on every platform. */
uint32_t seeded_random(uint64_t *seed);

#endif
