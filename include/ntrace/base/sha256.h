/* The hash of FIPS 180-4. An assembly records that of its PDB. */
#ifndef NT_BASE_SHA256_H
#define NT_BASE_SHA256_H

#include <stddef.h>
#include <stdint.h>

enum {
    NT_SHA256_SIZE = 32
};

void nt_sha256(const void *bytes, size_t length, uint8_t digest[NT_SHA256_SIZE]);

#endif
