/* The sections on an ASP.NET Core service's requests. */
#ifndef NT_EXPORT_REPORT_REQUESTS_H
#define NT_EXPORT_REPORT_REQUESTS_H

#include "text_report.h"

void nt_report_requests(nt_text_report *r);
cJSON *nt_requests_json(const nt_analysis *analysis); /* null if there are none */

#endif
