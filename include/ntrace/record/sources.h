/* The two ways in which the recorder comes by runtimes. */
#ifndef NT_RECORD_SOURCES_H
#define NT_RECORD_SOURCES_H

#include "ntrace/record/recorder.h"

/* Finds the one runtime that the user named. Ends in a capture or in nt_recorder_missed(). */
typedef struct nt_attach nt_attach;

nt_attach *nt_attach_start(nt_recorder *recorder);
void nt_attach_free(nt_attach *attach); /* takes NULL */

/* Listens on a port. Each runtime that calls is either traced or resumed at once. */
typedef struct nt_intake nt_intake;

int nt_intake_open(nt_recorder *recorder, nt_error *error);
void nt_intake_free(nt_intake *intake); /* takes NULL */

/* How many descriptors the recorder may have open. Processes past that run untraced. */
void nt_intake_set_descriptors(nt_intake *intake, size_t limit);

const char *nt_intake_address(const nt_intake *intake);
nt_port *nt_intake_port(const nt_intake *intake);

#endif
