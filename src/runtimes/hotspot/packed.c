#include "runtimes/hotspot/packed.h"

bool jl_jvm_take_packed(uint32_t version, struct jl_cursor *cursor, uint32_t *number)
{
    enum {
        MAX_BYTES = 5,
        FIRST_CONTINUING_BYTE = 192
    };
    uint32_t excluded = version >= 20; /* from then on no byte is 0 */
    uint8_t byte = FIRST_CONTINUING_BYTE;
    *number = 0;
    for (unsigned i = 0; i < MAX_BYTES && byte >= FIRST_CONTINUING_BYTE; i++) {
        if (!jl_take_u8(cursor, &byte) || byte < excluded)
            return false;
        *number += (byte - excluded) << 6 * i;
    }
    return true;
}
