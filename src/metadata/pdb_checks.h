/* What the search for a PDB needs to know of one that it has parsed. */
#ifndef NT_METADATA_PDB_CHECKS_H
#define NT_METADATA_PDB_CHECKS_H

#include "ntrace/base/sha256.h"
#include "ntrace/metadata/pdb.h"

bool nt_pdb_has_id(const nt_pdb *pdb, const uint8_t id[NT_PDB_ID_SIZE]);
bool nt_pdb_has_checksum(nt_pdb *pdb, const void *checksum); /* of NT_SHA256_SIZE bytes */

#endif
