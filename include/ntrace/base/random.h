/* Numbers that nobody can guess, for seeds and made-up names. */
#ifndef NT_BASE_RANDOM_H
#define NT_BASE_RANDOM_H

#include <stdint.h>

uint64_t nt_random(void); /* the clock, where the system has nothing better */

#endif
