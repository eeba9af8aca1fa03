#include "capture/bpf/kernel_version.h"

#include <linux/version.h>
#include <stdlib.h>
#include <string.h>

static unsigned long parse_version(const char *text)
{
    char *at;
    unsigned long major = strtoul(text, &at, 10);
    if (*at == ':') /* a package's epoch */
        major = strtoul(at + 1, &at, 10);
    unsigned long minor = *at == '.' ? strtoul(at + 1, &at, 10) : 0;
    unsigned long patch = *at == '.' ? strtoul(at + 1, &at, 10) : 0;
    return KERNEL_VERSION(major, minor, patch);
}

bool jl_kernel_can_deadlock_in_bpf(const char *release, const char *version)
{
    /* Debian's release is 6.1.0-N whatever the patch level, which only its version gives. */
    const char *debian = strstr(version, "Debian ");
    unsigned long number = parse_version(release);
    unsigned long packaged = debian ? parse_version(debian + strlen("Debian ")) : 0;
    if (packaged >> 8 == number >> 8)
        number = packaged;
    return (number >= KERNEL_VERSION(5, 19, 0) && number < KERNEL_VERSION(6, 1, 36)) ||
           (number >= KERNEL_VERSION(6, 2, 0) && number < KERNEL_VERSION(6, 3, 10));
}
