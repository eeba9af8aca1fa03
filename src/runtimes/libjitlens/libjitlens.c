/* Programs that use our own library. */
#include "runtimes/name_parser.h"
#include "runtimes/setup.h"

/* Its dump is never buffered, so it needs no map beside it. */
static void switch_on(struct jl_setup *setup)
{
    const char *outputs = jl_setup_get(setup, "JITLENS");
    if (outputs && strstr(outputs, "jitdump"))
        return;
    jl_setup_append(setup, "JITLENS", ",", "jitdump");
    if (jl_setup_folder(setup))
        jl_setup_default(setup, "JITLENS_DIR", NULL, jl_setup_folder(setup));
}

static bool parse_name(const char *raw_name, struct jl_code_name *name)
{
    static const struct jl_tier_mark tiers[] = {{" [interpreted]", JL_TIER_INTERPRETED},
                                                {" [baseline]", JL_TIER_BASELINE},
                                                {" [optimised]", JL_TIER_OPTIMISED},
                                                {" [stub]", JL_TIER_STUB},
                                                {NULL}};
    (void)raw_name;
    return jl_take_tier_suffix(name, tiers);
}

const struct jl_runtime jl_libjitlens_runtime = {
    .name = "libjitlens",
    .binaries = (const char *const[]){"libjitlens.", NULL},
    .switch_on = switch_on,
    .switch_advice = "start it with JITLENS=jitdump",
    .parse_name = parse_name,
};
