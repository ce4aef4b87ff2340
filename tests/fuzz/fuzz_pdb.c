/* Any bytes as a portable PDB. No checksum stands in the way, as none need for a real one. */
#include <string.h>

#include "fuzz.h"
#include "ntrace/metadata/pdb.h"

static void check_method(nt_pdb *pdb, uint32_t token)
{
    uint32_t offset = 0;

    for (uint32_t statement = 0; statement < 100 && offset != UINT32_MAX; statement++) {
        uint32_t next = nt_pdb_next_statement(pdb, token, offset);
        nt_source_lines lines = nt_pdb_lines(pdb, token, offset, next - statement % 2);

        REQUIRE(next > offset && lines.line <= lines.last_line);
        REQUIRE(lines.file ? lines.line && *lines.file && strlen(lines.file) < 16384 : !lines.line);
        offset = next;
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    nt_buf bytes = {0};
    nt_pdb *pdb;

    nt_buf_add(&bytes, data, size);
    pdb = nt_pdb_parse(&bytes);
    for (uint32_t row = 0; pdb && row < 16; row++)
        check_method(pdb, 0x06000000 | row);
    nt_pdb_free(pdb);
    return 0;
}
