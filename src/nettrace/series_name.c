/* The names of rotated files. */
#include "ntrace/nettrace/series.h"

#include <string.h>

#define DIGITS "0123456789"

/* A name that was taken gets a suffix, as in STEM.0007-2.nettrace. */
unsigned nt_series_number(const char *path, size_t *stem)
{
    size_t end = strlen(path) - (nt_has_suffix(path, ".gz") ? strlen(".gz") : 0), digits;
    char *name = nt_strndup(path, end), *dot;
    unsigned number = 0;

    if (nt_has_suffix(name, ".nettrace"))
        name[end - strlen(".nettrace")] = '\0';
    dot = strrchr(name, '.');
    digits = dot ? strspn(dot + 1, DIGITS) : 0;
    if (digits >= 4 && digits <= 9 && !dot[1 + strspn(dot + 1, DIGITS "-")]) {
        number = (unsigned)strtoul(dot + 1, NULL, 10);
        *stem = (size_t)(dot - name);
    }
    free(name);
    return number;
}

bool nt_series_follows(const char *later, const char *earlier)
{
    size_t stem;

    return nt_series_number(earlier, &stem) + 1 == nt_series_number(later, &stem);
}
