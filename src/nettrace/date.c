#include "ntrace/nettrace/date.h"

#include <time.h>

#include "ntrace/base/buf.h"

enum {
    DAY = 86400000,
    DAYS_IN_400_YEARS = 146097
};

/* Counts from a March far back, so that a leap day ends its year and nothing is negative. */
static int64_t day_number(int64_t year, int64_t month, int64_t day)
{
    year += 400 - (month < 3);
    return year * 365 + year / 4 - year / 100 + year / 400 + ((month + 9) % 12 * 153 + 2) / 5 + day;
}

int64_t nt_date_to_time(nt_date date)
{
    int64_t days = day_number(date.year, date.month, date.day) - day_number(1970, 1, 1);

    return (((days * 24 + date.hour) * 60 + date.minute) * 60 + date.second) * 1000 +
           date.millisecond;
}

nt_date nt_date_from_time(int64_t time)
{
    int64_t within = (time % DAY + DAY) % DAY;
    int64_t days = (time - within) / DAY;
    int64_t number = days + day_number(1970, 1, 1);
    int64_t year = number * 400 / DAYS_IN_400_YEARS - 398;
    int64_t month = 12;

    while (day_number(year, 1, 1) > number)
        year--;
    while (day_number(year, month, 1) > number)
        month--;
    return (nt_date){.year = (uint16_t)year,
                     .month = (uint16_t)month,
                     .weekday = (uint16_t)((days % 7 + 11) % 7),
                     .day = (uint16_t)(number - day_number(year, month, 0)),
                     .hour = (uint16_t)(within / 3600000),
                     .minute = (uint16_t)(within / 60000 % 60),
                     .second = (uint16_t)(within / 1000 % 60),
                     .millisecond = (uint16_t)(within % 1000)};
}

char *nt_iso_time(int64_t milliseconds)
{
    time_t seconds = (time_t)(milliseconds / 1000);
    const struct tm *utc = milliseconds >= 0 ? gmtime(&seconds) : NULL;
    char text[64];

    if (!utc || !strftime(text, sizeof(text), "%Y-%m-%dT%H:%M:%S", utc))
        return NULL;
    return nt_format("%s.%03dZ", text, (int)(milliseconds % 1000));
}
