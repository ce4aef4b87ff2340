/*
 * The types that an assembly on disk defines. A runtime reports a precompiled method without its
 * module, and this is how a seal finds that.
 */
#ifndef NT_NETTRACE_ASSEMBLY_H
#define NT_NETTRACE_ASSEMBLY_H

/*
 * Calls `each` with "Namespace.Name" of every type that is not nested. The path may come from a
 * trace: anything but a plain, local .dll or .exe file that holds an assembly has no types.
 */
void nt_assembly_types(const char *path, void (*each)(void *context, const char *type),
                       void *context);

#endif
