/* Code for an ELF image that is registered whole. It needs no relocation. */
long guest_entry(long (*callback)(long));

__attribute__((noinline)) static long guest_helper(long (*callback)(long))
{
    volatile long slots[40] = {20};
    return callback(slots[0]) + slots[0];
}

long guest_entry(long (*callback)(long))
{
    return guest_helper(callback) + 2;
}
