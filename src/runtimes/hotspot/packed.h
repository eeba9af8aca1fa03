/* The numbers of variable length in a JVM's debug records and tables. */
#ifndef JL_RUNTIMES_HOTSPOT_PACKED_H
#define JL_RUNTIMES_HOTSPOT_PACKED_H

#include "base/cursor.h"

/* Takes a number in the UNSIGNED5 packing of a JDK version. */
bool jl_jvm_take_packed(uint32_t version, struct jl_cursor *cursor, uint32_t *number);

#endif
