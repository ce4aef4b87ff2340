/* The tests of a process, as a report shows them. */
#ifndef NT_EXPORT_REPORT_TESTS_H
#define NT_EXPORT_REPORT_TESTS_H

#include "text_report.h"

void nt_report_tests(nt_text_report *r); /* adds nothing if no test was seen */

cJSON *nt_tests_json(const nt_analysis *analysis); /* null if none was; the caller deletes it */

#endif
