#include "symbols/dwarf_names.h"

#include <dwarf.h>

#include "base/text.h"
#include "support/must.h"
#include "symbols/demangle.h"

enum {
    MAX_REFERENCES = 8,
    MAX_SCOPES = 32,
};

static const char *keep(struct jl_dwarf_names *names, char *text)
{
    const char *kept = jl_arena_string(&names->texts, text, strlen(text));
    JL_MUST(kept);
    free(text);
    return kept;
}

static const char *text_of(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

static uint32_t number_in(Dwarf_Attribute *attribute)
{
    Dwarf_Word number;
    return dwarf_formudata(attribute, &number) ? 0 : (uint32_t)number;
}

const char *jl_dwarf_path(struct jl_dwarf_names *names, Dwarf_Die *unit, const char *path)
{
    if (!path || path[0] == '/')
        return path;
    const char *joined = jl_map_get_pointer(&names->paths, (uintptr_t)path);
    if (joined)
        return joined;
    const char *directory = text_of(unit, DW_AT_comp_dir);
    /* Reproducible builds have a relative directory, which libdw may have put in front already. */
    if (!directory || !directory[0] ||
        (jl_starts_with(path, directory) && path[strlen(directory)] == '/'))
        joined = path;
    else
        joined = keep(names, jl_must_format("%s/%s", directory,
                                            jl_starts_with(path, "./") ? path + 2 : path));
    JL_MUST(jl_map_put(&names->paths, (uintptr_t)path, (uintptr_t)joined));
    return joined;
}

void jl_dwarf_link_skeleton(struct jl_dwarf_names *names, const Dwarf_Die *split,
                            Dwarf_Die *skeleton)
{
    JL_MUST(jl_map_put(&names->skeletons, (uintptr_t)split->cu, (uintptr_t)skeleton));
}

/* The number counts in the table of the attribute's unit, which after dwz or LTO is not ours. */
static const char *file_in(struct jl_dwarf_names *names, Dwarf_Attribute *attribute)
{
    Dwarf_Die unit;
    Dwarf_Half version;
    Dwarf_Files *files;
    if (!attribute || !dwarf_cu_die(attribute->cu, &unit, &version, NULL, NULL, NULL, NULL, NULL) ||
        (version < 5 && !number_in(attribute)))
        return NULL;
    const Dwarf_Die *skeleton = jl_map_get_pointer(&names->skeletons, (uintptr_t)attribute->cu);
    if (skeleton)
        unit = *skeleton;
    if (dwarf_getsrcfiles(&unit, &files, NULL))
        return NULL;
    return jl_dwarf_path(names, &unit, dwarf_filesrc(files, number_in(attribute), NULL, NULL));
}

void jl_dwarf_call_site(struct jl_dwarf_names *names, Dwarf_Die *call, const char **file,
                        uint32_t *line)
{
    Dwarf_Attribute attribute;
    *file = file_in(names, dwarf_attr(call, DW_AT_call_file, &attribute));
    *line = number_in(dwarf_attr(call, DW_AT_call_line, &attribute));
}

bool jl_dwarf_has_scopes(Dwarf_Die *unit)
{
    int language = dwarf_srclang(unit);
    return language != DW_LANG_C89 && language != DW_LANG_C && language != DW_LANG_C99 &&
           language != DW_LANG_C11;
}

static Dwarf_Die follow(Dwarf_Die die, unsigned reference)
{
    Dwarf_Attribute attribute;
    Dwarf_Die target;
    for (int i = 0;
         i < MAX_REFERENCES && dwarf_formref_die(dwarf_attr(&die, reference, &attribute), &target);
         i++)
        die = target;
    return die;
}

/* Moves scope to that child of its own which is the DIE or holds it. */
static bool descend_towards(Dwarf_Die *scope, const Dwarf_Die *die)
{
    Dwarf_Die next;
    if (dwarf_child(scope, scope))
        return false;
    while (!dwarf_siblingof(scope, &next) && (uintptr_t)next.addr <= (uintptr_t)die->addr)
        *scope = next;
    return true;
}

static const char *name_of_scope(Dwarf_Die *scope)
{
    const char *name = text_of(scope, DW_AT_name);
    switch (dwarf_tag(scope)) {
    case DW_TAG_namespace:
        return name ? name : "(anonymous namespace)";
    case DW_TAG_class_type:
    case DW_TAG_structure_type:
    case DW_TAG_union_type:
        return name ? name : "{unnamed type}";
    default:
        return name;
    }
}

/* GCC gives no linker name to C++ functions that are local to their file. */
static const char *qualified_name(struct jl_dwarf_names *names, Dwarf_Die *function)
{
    const char *name = text_of(function, DW_AT_name);
    Dwarf_Die declaration = follow(*function, DW_AT_specification), scope;
    if (!name || !dwarf_diecu(&declaration, &scope, NULL, NULL) || !jl_dwarf_has_scopes(&scope))
        return name;
    char *prefix = jl_must_strdup("");
    for (int depth = 0; depth < MAX_SCOPES && descend_towards(&scope, &declaration) &&
                        scope.addr != declaration.addr;
         depth++) {
        const char *part = name_of_scope(&scope);
        if (part) {
            char *longer = jl_must_format("%s%s::", prefix, part);
            free(prefix);
            prefix = longer;
        }
    }
    name = keep(names, jl_must_format("%s%s", prefix, name));
    free(prefix);
    return name;
}

static int language_of(Dwarf_Die *die)
{
    Dwarf_Die unit;
    return dwarf_diecu(die, &unit, NULL, NULL) ? dwarf_srclang(&unit) : -1;
}

static bool is_fortran(int language)
{
    return language == DW_LANG_Fortran77 || language == DW_LANG_Fortran90 ||
           language == DW_LANG_Fortran95 || language == DW_LANG_Fortran03 ||
           language == DW_LANG_Fortran08;
}

static const char *name_of_function(struct jl_dwarf_names *names, Dwarf_Die *function)
{
    const char *linker_name = text_of(function, DW_AT_linkage_name);
    if (!linker_name)
        linker_name = text_of(function, DW_AT_MIPS_linkage_name);
    int language = language_of(function);
    const char *name = text_of(function, DW_AT_name);
    if (name && (language == DW_LANG_Ada83 || language == DW_LANG_Ada95))
        return jl_readable_name_in(&names->texts, name, JL_LANGUAGE_ADA, "");
    /* Julia ends the name of what it has inlined with a semicolon. */
    if (name && language == DW_LANG_Julia)
        return keep(names,
                    jl_must_format("%.*s", (int)strlen(name) - jl_ends_with(name, ";"), name));
    /* In C it would be an internal alias, such as __GI_memcpy. */
    if (linker_name && (jl_starts_with(linker_name, "_Z") || jl_starts_with(linker_name, "_R") ||
                        language == DW_LANG_D))
        return jl_readable_name(&names->texts, linker_name, "");
    return qualified_name(names, function);
}

void jl_dwarf_describe(struct jl_dwarf_names *names, Dwarf_Die *die, struct jl_source_frame *frame)
{
    Dwarf_Die origin = follow(*die, DW_AT_abstract_origin);
    const struct jl_source_frame *known =
        jl_map_get_pointer(&names->functions, (uintptr_t)origin.addr);
    if (!known) {
        Dwarf_Attribute file, line;
        struct jl_source_frame made = {
            .function = name_of_function(names, &origin),
            .function_file = file_in(names, dwarf_attr_integrate(&origin, DW_AT_decl_file, &file)),
            .function_line = number_in(dwarf_attr_integrate(&origin, DW_AT_decl_line, &line)),
            .overrides_symbol =
                is_fortran(language_of(&origin)) || language_of(&origin) == DW_LANG_Julia,
        };
        known = jl_arena_copy(&names->texts, &made, sizeof made);
        JL_MUST(known && jl_map_put(&names->functions, (uintptr_t)origin.addr, (uintptr_t)known));
    }
    *frame = *known;
}

void jl_dwarf_names_deinit(struct jl_dwarf_names *names)
{
    jl_map_deinit(&names->functions);
    jl_map_deinit(&names->paths);
    jl_map_deinit(&names->skeletons);
    jl_arena_deinit(&names->texts);
}
