/* Makes the symbols of C++ readable. */
#ifndef NT_NATIVE_DEMANGLE_H
#define NT_NATIVE_DEMANGLE_H

/*
 * The qualified name of the function, without its parameters and with "<>" for any template
 * arguments. A symbol that is not understood stays as it is. The caller frees the result.
 */
char *nt_demangle(const char *symbol);

#endif
