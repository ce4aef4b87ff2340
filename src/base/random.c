#include "ntrace/base/random.h"

#include <uv.h>

uint64_t nt_random(void)
{
    uint64_t number = uv_hrtime();

    uv_random(NULL, NULL, &number, sizeof(number), 0, NULL);
    return number;
}
