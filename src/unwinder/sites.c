#include "unwinder/sites.h"

#include "support/must.h"

/* A site that is left with no rule is stepped over by inference. */
static void choose_native_rule(struct jl_sites *sites, const struct jl_place *place,
                               struct jl_pc pc, struct jl_site *site)
{
    const struct jl_cpu_steps *steps = sites->tables->steps;
    const struct jl_rule *rule = jl_native_rule(sites->tables, place, pc);
    enum jl_return_kind kind = JL_RETURN_PUSHED;
    if (pc.is_return && rule && (rule->flags & JL_RULE_SIGNAL))
        kind = JL_RETURN_FROM_SIGNAL;
    else if (pc.is_return && steps->classify_return)
        kind = steps->classify_return(sites->stepping, place, pc.address);
    site->is_planted = kind != JL_RETURN_PUSHED;
    if (kind == JL_RETURN_AT_BOTTOM)
        site->rule = jl_root_rule(sites->tables);
    else if (kind != JL_RETURN_TO_TRAMPOLINE && rule &&
             !(steps->contradicts_rule &&
               steps->contradicts_rule(sites->stepping, place, pc, rule)))
        site->rule = rule;
}

static uint32_t number_of_load(struct jl_sites *sites, struct jl_load load)
{
    uint64_t key = jl_hash_pair(load.binary, load.bias);
    uint64_t number = jl_map_get(&sites->load_numbers, key);
    if (!number) {
        JL_PUSH(&sites->loads, load);
        number = sites->loads.count;
        JL_MUST(jl_map_put(&sites->load_numbers, key, number));
    }
    return (uint32_t)number;
}

/* V8 lists the code that is built into it before it runs any, so no name is yet to come. */
static bool is_plainly_native(const struct jl_space_view *view, const struct jl_place *place,
                              uint64_t address)
{
    struct jl_symbol symbol;
    uint64_t start, end;
    return jl_image_symbol_at(place->binary->image, place->linked, &symbol) ||
           (jl_binary_function_bounds(place->binary, place->linked, &start, &end) &&
            !jl_view_generated(view, address).code);
}

static bool describe_site(void *context, struct jl_pc pc, struct jl_site *site)
{
    struct jl_sites *sites = context;
    const struct jl_space_view *view = &sites->stepping->view;
    JL_HOLD_TARGET(view->space->host);
    uint64_t address = jl_pc_for_lookup(pc);
    struct jl_place place = jl_space_locate(view->space, address);
    if (place.kind == JL_PLACE_NOWHERE)
        site->is_not_code = !jl_view_has_code(view, address);
    if (place.kind != JL_PLACE_BINARY)
        return false;
    if (!place.binary->is_injected && sites->tables->cpu)
        choose_native_rule(sites, &place, pc, site);
    site->is_owned = site->rule && jl_runtime_set_owns(sites->runtimes, view, pc);
    address += site->is_planted;
    place.linked += site->is_planted;
    if (is_plainly_native(view, &place, address))
        site->label =
            number_of_load(sites, (struct jl_load){place.binary->id, address - place.linked});
    return true;
}

static enum jl_ending step(void *context, struct jl_walk *walk, struct jl_site site)
{
    struct jl_sites *sites = context;
    enum jl_ending ending;
    if (jl_runtime_set_unwind(sites->runtimes, &sites->stepping->view, walk, sites->output,
                              &ending)) {
        walk->is_ending_final = ending != JL_STEPPED;
        return ending;
    }
    if (site.rule)
        return jl_walk_step(walk, site.rule);
    if (site.is_planted)
        return JL_END_STACK_SWITCH;
    if (sites->must_not_infer)
        return JL_END_NO_RULE;
    JL_HOLD_TARGET(sites->stepping->view.space->host);
    return jl_infer_step(sites->inference, walk, &sites->callbacks);
}

void jl_sites_reset(struct jl_sites *sites, uint64_t generation)
{
    jl_sites_deinit(sites);
    sites->callbacks =
        (struct jl_walk_callbacks){sites, describe_site, step, .generation = generation};
}

void jl_sites_deinit(struct jl_sites *sites)
{
    JL_ARRAY_FREE(&sites->loads);
    jl_map_deinit(&sites->load_numbers);
}
