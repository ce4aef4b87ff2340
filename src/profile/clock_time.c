#include "ntrace/profile/clock_time.h"

#include <time.h>

#include "ntrace/base/text.h"
#include "ntrace/nettrace/date.h"
#include "ntrace/os/self.h"

#define MINUTE INT64_C(60000)
#define DAY (1440 * MINUTE)

typedef struct {
    nt_date date; /* its year is 0 if only the time was given */
    bool has_zone;
    int64_t zone; /* milliseconds ahead of UTC */
} typed_time;

static bool take_char(const char **text, char wanted)
{
    bool is_there = nt_lower(**text) == wanted;

    *text += is_there;
    return is_there;
}

static bool take_number(const char **text, unsigned most, uint16_t *number)
{
    const char *start = *text;
    unsigned value = 0;

    for (; nt_is_digit(**text) && value <= most; ++*text)
        value = 10 * value + (unsigned)(**text - '0');
    *number = (uint16_t)value;
    return *text > start && value <= most;
}

static void take_date(const char **text, nt_date *date)
{
    const char *at = *text;
    nt_date read = {0};

    if (take_number(&at, 9999, &read.year) && take_char(&at, '-') &&
        take_number(&at, 12, &read.month) && take_char(&at, '-') &&
        take_number(&at, 31, &read.day) && read.year >= 1970 && read.month && read.day) {
        *date = read;
        take_char(&at, ' ');
        *text = at;
    }
}

static bool take_zone(const char **text, typed_time *time)
{
    int64_t sign = take_char(text, '+') ? 1 : -take_char(text, '-');
    uint16_t hours = 0, minutes = 0;

    time->has_zone = sign || take_char(text, 'z');
    if (sign && (!take_number(text, 14, &hours) ||
                 (take_char(text, ':') && !take_number(text, 59, &minutes))))
        return false;
    time->zone = sign * (hours * 60 + minutes) * MINUTE;
    return true;
}

static bool parse(const char *text, typed_time *time)
{
    nt_date *date = &time->date;

    take_date(&text, date);
    take_char(&text, 't');
    if (!take_number(&text, 23, &date->hour) || !take_char(&text, ':') ||
        !take_number(&text, 59, &date->minute) ||
        (take_char(&text, ':') && !take_number(&text, 59, &date->second)))
        return false;
    if (take_char(&text, '.'))
        for (int scale = 100; nt_is_digit(*text); scale /= 10)
            date->millisecond = (uint16_t)(date->millisecond + scale * (*text++ - '0'));
    return take_zone(&text, time) && !*text;
}

/* Without a date of its own, the time is on the date that `day` has in UTC. */
static int64_t moment_of(typed_time time, int64_t day)
{
    nt_date date = time.date, usual = nt_date_from_time(day);
    struct tm local;

    if (!date.year)
        date = (nt_date){usual.year, usual.month, 0,           usual.day,
                         date.hour,  date.minute, date.second, date.millisecond};
    if (time.has_zone)
        return nt_date_to_time(date) - time.zone;
    local = (struct tm){.tm_year = date.year - 1900,
                        .tm_mon = date.month - 1,
                        .tm_mday = date.day,
                        .tm_hour = date.hour,
                        .tm_min = date.minute,
                        .tm_sec = date.second,
                        .tm_isdst = -1};
    return (int64_t)mktime(&local) * 1000 + date.millisecond;
}

bool nt_parse_clock_time(const char *text, int64_t start, int64_t end, int64_t *moment)
{
    typed_time time = {0};
    int64_t next = INT64_MAX;

    if (!parse(text, &time))
        return false;
    for (int64_t day = end + 2 * DAY; day >= end - 2 * DAY; day -= DAY) {
        *moment = moment_of(time, day);
        if (*moment <= end)
            break;
        next = *moment;
    }
    if (next != INT64_MAX && next - end < start - *moment)
        *moment = next;
    return true;
}

nt_label nt_show_clock_time(int64_t moment)
{
    struct tm local = nt_local_time((time_t)(moment / 1000));
    nt_label label = {""};

    strftime(label.text, sizeof(label.text), "%H:%M:%S", &local);
    return label;
}
