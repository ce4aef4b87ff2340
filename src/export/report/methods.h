/* The text report's first sections: where the CPU time went, and where the threads waited. */
#ifndef NT_EXPORT_REPORT_METHODS_H
#define NT_EXPORT_REPORT_METHODS_H

#include "text_report.h"

void nt_report_methods(nt_text_report *r, nt_report *source);

#endif
