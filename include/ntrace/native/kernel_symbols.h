/* The names of the kernel's functions. Calls may block. */
#ifndef NT_NATIVE_KERNEL_SYMBOLS_H
#define NT_NATIVE_KERNEL_SYMBOLS_H

#include "ntrace/native/function.h"

#define NT_KALLSYMS "/proc/kallsyms"

typedef struct nt_kernel_symbols nt_kernel_symbols;

/* `path` is a list in the form of NT_KALLSYMS. It need not exist. */
nt_kernel_symbols *nt_kernel_symbols_new(const char *path);
void nt_kernel_symbols_free(nt_kernel_symbols *symbols); /* NULL is fine */

/* Reads a few milliseconds' worth of the list. Returns true once it has all. */
bool nt_kernel_symbols_load(nt_kernel_symbols *symbols);

/*
 * The function around `address`; "unknown" if `symbols`, which is loaded or NULL, does not say.
 * Its `start` is made up, so that a trace does not give away where the kernel lies.
 */
const nt_native_function *nt_kernel_function(nt_kernel_symbols *symbols, uint64_t address);

#endif
