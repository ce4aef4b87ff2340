#include "ntrace/base/units.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "ntrace/base/text.h"

#define MINUTE (60 * NT_SECOND)
#define HOUR (60 * MINUTE)
#define DAY (24 * HOUR)

/* Far above real use, and low enough that sums of such values cannot overflow. */
#define LARGEST 1e18

typedef struct {
    const char *names; /* each between spaces */
    uint64_t scale;
} unit;

static const unit time_units[] = {
    {" us ", 1000},
    {" ms msec ", NT_MILLISECOND},
    {" s sec secs second seconds ", NT_SECOND},
    {" m min mins minute minutes ", MINUTE},
    {" h hr hour hours ", HOUR},
    {" d day days ", DAY},
    {NULL, 0},
};

static const unit size_units[] = {
    {" b byte bytes ", 1}, {" k kb kib ", NT_KB},        {" m mb mib ", NT_MB},
    {" g gb gib ", NT_GB}, {" t tb tib ", 1024 * NT_GB}, {NULL, 0},
};

static const char *skip_spaces(const char *text)
{
    return text + strspn(text, " \t\r\n");
}

/* Digits with an optional fraction: none of the signs, exponents and hex that strtod() takes. */
static bool take_decimal(const char **text, double *value)
{
    const char *at = skip_spaces(*text);
    size_t length = strspn(at, "0123456789.");
    char *copy = nt_strndup(at, length), *end;
    bool valid;

    *value = strtod(copy, &end);
    valid = length && !*end;
    free(copy);
    *text = skip_spaces(at + length);
    return valid;
}

static uint64_t take_unit(const char **text, const unit *units)
{
    char word[16] = " ";
    size_t length = 1;

    for (; nt_lower(**text) >= 'a' && nt_lower(**text) <= 'z'; ++*text) {
        if (length == sizeof(word) - 2)
            return 0;
        word[length++] = nt_lower(**text);
    }
    word[length] = ' ';
    *text = skip_spaces(*text);
    while (units->names && !strstr(units->names, word))
        units++;
    return units->scale;
}

/* One or more of NUMBER UNIT, added up. */
static bool sum_units(const char *text, const unit *units, double *total)
{
    *total = 0;
    do {
        double value;
        uint64_t scale = take_decimal(&text, &value) ? take_unit(&text, units) : 0;

        if (!scale)
            return false;
        *total += value * (double)scale;
    } while (*text);
    return true;
}

static bool is_bare_number(const char *text, double *value)
{
    return take_decimal(&text, value) && !*text;
}

/* The forms of .NET's TimeSpan: [dd:|d.]hh:mm[:ss[.fff]]. */
static bool sum_clock(const char *text, double *total)
{
    static const double scales[] = {DAY, HOUR, MINUTE, NT_SECOND};
    size_t digits = strspn(text, "0123456789"), colons = 0, field;

    for (const char *at = text; *at; at++)
        colons += *at == ':';
    field = colons == 3 ? 0 : 1;
    *total = 0;
    if (field && digits && text[digits] == '.') {
        for (; *text != '.'; text++)
            *total = *total * 10 + (*text - '0') * scales[0];
        text++;
    }
    for (; field < NT_COUNT(scales); field++) {
        double value;

        if (!take_decimal(&text, &value) || (field >= 2 && value >= 60))
            return false;
        *total += value * scales[field];
        if (*text != ':')
            return !*text;
        text++;
    }
    return false;
}

static int store(const char *text, double value, uint64_t *result, nt_error *error)
{
    if (value > LARGEST)
        return nt_fail(error, NT_E_USAGE, "'%s' is too large", text);
    *result = (uint64_t)(value + 0.5);
    return 0;
}

int nt_parse_duration(const char *text, uint64_t *nanoseconds, nt_error *error)
{
    double value;

    if (is_bare_number(text, &value)) {
        if (value != 0)
            return nt_fail(error, NT_E_USAGE,
                           "'%s' has no unit: write %gs for seconds, or %gd for days, which is "
                           "how dotnet-trace reads a bare number",
                           text, value, value);
    } else if (strchr(text, ':') ? !sum_clock(skip_spaces(text), &value)
                                 : !sum_units(text, time_units, &value)) {
        return nt_fail(error, NT_E_USAGE,
                       "'%s' is not a duration: write 500ms, 30s, 5m, 1h30m or hh:mm:ss (minutes "
                       "and seconds under 60)",
                       text);
    }
    return store(text, value, nanoseconds, error);
}

int nt_parse_size(const char *text, uint64_t *bytes, nt_error *error)
{
    double value;

    if (is_bare_number(text, &value)) {
        if (value != 0)
            return nt_fail(error, NT_E_USAGE,
                           "'%s' has no unit: write %.0fMB for megabytes, or %.0fB for bytes", text,
                           value, value);
    } else if (!sum_units(text, size_units, &value)) {
        return nt_fail(error, NT_E_USAGE, "'%s' is not a size: write 500KB, 64MB or 2GB", text);
    }
    return store(text, value, bytes, error);
}

int nt_parse_percent(const char *text, double *share, nt_error *error)
{
    const char *at = text;

    if (!take_decimal(&at, share) || *share > LARGEST || *skip_spaces(at + (*at == '%')))
        return nt_fail(error, NT_E_USAGE, "'%s' is not a percentage such as 10 or 2.5%%", text);
    *share /= 100;
    return 0;
}

int nt_parse_number(const char *text, uint64_t most, uint64_t *number, nt_error *error)
{
    double value;

    if (strchr(text, '.') || !is_bare_number(text, &value))
        return nt_fail(error, NT_E_USAGE, "'%s' is not a whole number", text);
    if (value > (double)most)
        return nt_fail(error, NT_E_USAGE, "'%s' is too large: the most is %" PRIu64, text, most);
    return store(text, value, number, error);
}

nt_label nt_show_size(uint64_t bytes)
{
    static const char *const names[] = {"B", "KB", "MB", "GB", "TB"};
    double value = (double)bytes;
    size_t step = 0;
    nt_label label;

    for (; value >= 1000 && step < NT_COUNT(names) - 1; step++)
        value /= 1024;
    snprintf(label.text, sizeof(label.text), "%.*f %s", step && value < 100, value, names[step]);
    return label;
}

nt_label nt_show_count(uint64_t count)
{
    char digits[24];
    int left = snprintf(digits, sizeof(digits), "%" PRIu64, count);
    nt_label label = {{0}};
    char *out = label.text;

    for (const char *digit = digits; *digit; digit++) {
        *out++ = *digit;
        if (--left && left % 3 == 0)
            *out++ = ',';
    }
    return label;
}

nt_label nt_show_duration(uint64_t nanoseconds)
{
    unsigned minutes = (unsigned)(nanoseconds / MINUTE);
    double time = (double)nanoseconds;
    nt_label label;

    if (nanoseconds < NT_SECOND)
        snprintf(label.text, sizeof(label.text), "%.3gms", NT_MIN(time / NT_MILLISECOND, 999));
    else if (nanoseconds < MINUTE)
        snprintf(label.text, sizeof(label.text), "%.1fs", time / NT_SECOND);
    else if (nanoseconds < HOUR)
        snprintf(label.text, sizeof(label.text), "%um%02us", minutes,
                 (unsigned)(nanoseconds % MINUTE / NT_SECOND));
    else
        snprintf(label.text, sizeof(label.text), "%uh%02um", minutes / 60, minutes % 60);
    return label;
}
