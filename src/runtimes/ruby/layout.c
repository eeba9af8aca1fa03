#include "runtimes/ruby/layout.h"

enum {
    FIRST_UNKNOWN = 40100
};

static const struct jl_ruby_layout layouts[] = {
    {30100, 64, 144, 120, 1 << 6, 1 << 12, {40, 352}, {24}},
    {30200, 64, 152, 112, 1 << 6, 1 << 12, {48, 304}, {24}},
    {30300, 56, 152, 112, 1 << 5, 1 << 12, {48, 432, 192}, {24, 152, 128}},
    {30400, 56, 144, 112, 1 << 5, 1 << 13, {48, 448, 192}, {24, 152, 128}},
    {40000, 56, 176, 112, 1 << 5, 1 << 13, {48, 448, 200}, {48, 152, 136}},
    {40006, 56, 176, 112, 1 << 5, 1 << 13, {48, 456, 208}, {48, 152, 136}},
};

static unsigned version_of(const char *text)
{
    unsigned version = 0;
    for (int part = 0; part < 3; part++) {
        char *end;
        unsigned long number = strtoul(text, &end, 10);
        if (end == text || number > 99 || (part < 2 && *end != '.'))
            return 0;
        version = version * 100 + (unsigned)number;
        text = end + 1;
    }
    return version;
}

const struct jl_ruby_layout *jl_ruby_find_layout(const struct jl_runtime_host *host)
{
    char text[sizeof "3.4.10"] = "";
    if (!host->read_initial(host->context, "ruby_version", text, sizeof text - 1))
        return NULL;
    unsigned version = version_of(text);
    for (size_t i = JL_COUNT_OF(layouts); version < FIRST_UNKNOWN && i--;)
        if (version >= layouts[i].version)
            return &layouts[i];
    host->warn(host->context,
               "its Ruby frames cannot be read, as it is no release of CRuby 3.1 to 4.0");
    return NULL;
}
