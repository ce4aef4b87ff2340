/* What the fuzz targets share. Each fuzz_NAME.c is one target, and corpus/NAME/ its inputs. */
#ifndef NT_TESTS_FUZZ_H
#define NT_TESTS_FUZZ_H

#include <stddef.h>
#include <stdint.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Like assert(), in every build. */
#define REQUIRE(condition) ((condition) ? (void)0 : fuzz_fail(__FILE__, __LINE__, #condition))
_Noreturn void fuzz_fail(const char *file, int line, const char *condition);

/* Writes a temporary file of this process, and returns its path for fuzz_discard(). */
char *fuzz_file(const char *suffix, const void *bytes, size_t length);
void fuzz_discard(char *path);

#endif
