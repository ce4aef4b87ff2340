#include "ntrace/record/triggers.h"

nt_reason_info nt_reason_info_of(nt_stop_reason reason)
{
#define ROW(name, key, terminates, words) [name] = {key, terminates, words},
    static const nt_reason_info table[] = {NT_STOP_REASONS(ROW)};
#undef ROW

    return table[reason];
}
