/* Inspects a live process as often as it takes to confirm or dismiss what seems to be wrong. */
#ifndef NT_DIAGNOSE_EXAMINE_H
#define NT_DIAGNOSE_EXAMINE_H

#include "ntrace/base/secrets.h"
#include "ntrace/inspect/inspector.h"

/*
 * Replaces an inspection, which is empty or an earlier one, with the last look. It blocks for one
 * look if all is well, and for two seconds and a look at most. If it fails, the inspection is
 * empty.
 */
int nt_examine(nt_inspector *inspector, nt_inspection *inspection, nt_error *error);

/* Makes an inspection fit to be shown or stored: it gets its name, and its labels are masked. */
void nt_inspection_present(nt_inspection *inspection, const char *name, const nt_secrets *secrets);

#endif
