#include "arch/aarch64/binary/patches.h"

#include <string.h>

#include "base/array.h"

#define NOP UINT32_C(0xd503201f)

/* Instructions whose target or constant runtimes change, and the bits that then stay. */
static const struct {
    uint32_t mask, bits, kept;
} patched_forms[] = {
    {0x7c000000, 0x14000000, 0xfc000000}, /* b, bl */
    {0xff000000, 0x54000000, 0xff00001f}, /* b.cond */
    {0x7c000000, 0x34000000, 0xff00001f}, /* cbz, tbz */
    {0x1f800000, 0x12800000, 0xffe0001f}, /* movz, movk */
    {0x1f000000, 0x10000000, 0x9f00001f}, /* adr, adrp */
    {0x3b000000, 0x18000000, 0xff00001f}, /* ldr of a literal */
};

static bool is_patch(uint32_t before, uint32_t after)
{
    bool was_empty = before == 0 || before == NOP || before == 0xcccccccc;
    if (before == after || was_empty || (after & 0xfc000000) == 0x14000000)
        return true;
    for (size_t i = 0; i < JL_COUNT_OF(patched_forms); i++)
        if ((before & patched_forms[i].mask) == patched_forms[i].bits)
            return !((before ^ after) & patched_forms[i].kept);
    return false;
}

bool jl_arm_is_code_replaced(const unsigned char *before, const unsigned char *after, size_t size,
                             size_t start, size_t end)
{
    uint32_t was, is;
    for (size_t at = start - start % sizeof is; at < end && at + sizeof is <= size;
         at += sizeof is) {
        memcpy(&was, before + at, sizeof was);
        memcpy(&is, after + at, sizeof is);
        if (!is_patch(was, is))
            return true;
    }
    return false;
}
