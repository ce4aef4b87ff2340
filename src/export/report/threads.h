/* The text report's last section: where each thread was at the end. */
#ifndef NT_EXPORT_REPORT_THREADS_H
#define NT_EXPORT_REPORT_THREADS_H

#include "layout.h"

void nt_report_threads(nt_layout *l, const nt_analysis *analysis, const nt_thread_groups *groups);

#endif
