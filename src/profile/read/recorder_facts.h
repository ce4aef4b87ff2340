/* What the recorder says of a trace: what it recorded, and why it sealed or saved the file. */
#ifndef NT_PROFILE_READ_RECORDER_FACTS_H
#define NT_PROFILE_READ_RECORDER_FACTS_H

#include "ntrace/profile/analysis.h"

void nt_recorder_facts_add(nt_analysis *analysis, const nt_event *event); /* takes any event */

#endif
