/* Diagnoses as a report and a verdict show them. */
#ifndef NT_EXPORT_REPORT_DIAGNOSES_H
#define NT_EXPORT_REPORT_DIAGNOSES_H

#include "layout.h"

/* "Shop.Tests (pid 7) hung for 2m in CartTests.Pays". The caller frees it. */
char *nt_headline_of(const nt_diagnosis *diagnosis);

/* Adds nothing if there are none. */
void nt_report_diagnoses(nt_layout *l, const nt_diagnoses *diagnoses);

/* The caller deletes these. The first is an array, and the second is null for no line. */
cJSON *nt_diagnoses_json(const nt_diagnoses *diagnoses);
cJSON *nt_source_json(const nt_frames *frames, uint32_t frame);

#endif
