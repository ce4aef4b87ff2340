/* The phrases that diagnoses share. Each lasts as long as the inquiry. */
#ifndef NT_PROFILE_DIAGNOSES_WORDING_H
#define NT_PROFILE_DIAGNOSES_WORDING_H

#include "inquiry.h"

/* `frame` may be NT_NO_FRAME in the first two. */
const char *nt_say_place(nt_inquiry *inquiry, uint32_t frame); /* "at Bank.cs:11 in Bank.Pay" */
const char *nt_say_line(nt_inquiry *inquiry, uint32_t frame);  /* "at Bank.cs:11", "in Bank.Pay" */
const char *nt_say_call(nt_inquiry *inquiry, uint32_t frame);  /* "Bank.Pay (Bank.cs:11)" */

const char *nt_say_thread(nt_inquiry *inquiry, const nt_link *thread);          /* "14" */
const char *nt_say_process(nt_inquiry *inquiry, const nt_job_process *process); /* "sort (pid 9)" */

/* These add to the evidence: a line for a thread or an await, and one for each link of a chain. */
void nt_cite_link(nt_inquiry *inquiry, nt_diagnosis *diagnosis, const nt_link *link);
void nt_cite_chain(nt_inquiry *inquiry, nt_diagnosis *diagnosis, const nt_chain *chain);

/* Adds the command line of a process, and how long it has been idle. */
void nt_cite_process(nt_inquiry *inquiry, nt_diagnosis *diagnosis, const nt_job_process *process);

#endif
