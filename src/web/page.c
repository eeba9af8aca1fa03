#include "web/page.h"

#include <assert.h>

#include "base/text.h"
#include "web/assets.h"
#include "web/columns.h"
#include "web/comparison_data.h"
#include "web/details.h"
#include "web/packer.h"

static const char *asset_text(const char *name)
{
    const struct jl_asset *asset = jl_assets;
    while (strcmp(asset->name, name) != 0)
        asset++;
    return asset->text;
}

/* Copies the page as far as a comment that holds a place, and returns what follows that. */
static const char *copy_until(struct jl_sink *sink, const char *page, const char *comment)
{
    const char *place = strstr(page, comment);
    assert(place);
    jl_sink_bytes(sink, page, (size_t)(place - page));
    return place + strlen(comment);
}

static void write_styles(struct jl_sink *sink)
{
    jl_sink_text(sink, "<style>\n");
    for (const struct jl_asset *asset = jl_assets; asset->name; asset++) {
        if (jl_ends_with(asset->name, ".css"))
            jl_sink_text(sink, asset->text);
    }
    jl_sink_text(sink, "</style>");
}

/* The modules stay modules, with no bundler: an import map gives each its text as a data: URL. */
static void write_modules(struct jl_sink *sink)
{
    const char *separator = "";
    jl_sink_text(sink, "<script type=\"importmap\">{\"imports\": {");
    for (const struct jl_asset *asset = jl_assets; asset->name; asset++) {
        if (!jl_ends_with(asset->name, ".js"))
            continue;
        jl_sink_format(sink, "%s\n\"%s\": \"data:text/javascript;base64,", separator, asset->name);
        struct jl_base64 encoder = {.out = sink};
        jl_base64_add(&encoder, asset->text, strlen(asset->text));
        jl_base64_finish(&encoder);
        jl_sink_char(sink, '"');
        separator = ",";
    }
    jl_sink_text(sink, "\n}}</script>\n<script type=\"module\">import \"main.js\";</script>\n");
}

static void open_block(struct jl_packer *packer, struct jl_sink *sink, const char *id)
{
    jl_sink_format(sink, "<script type=\"application/octet-stream\" id=\"%s\">", id);
    jl_packer_init(packer, sink);
}

static void close_block(struct jl_packer *packer, struct jl_sink *sink)
{
    jl_packer_finish(packer);
    jl_sink_text(sink, "</script>\n");
}

/* Returns the rest of the page, after the place for blocks. */
static const char *begin_page(struct jl_sink *sink)
{
    const char *rest = copy_until(sink, asset_text("page.html"), "<!-- style -->");
    write_styles(sink);
    rest = copy_until(sink, rest, "<!-- scripts -->");
    write_modules(sink);
    return rest;
}

static void write_profile(const struct jl_profile *profile, struct jl_sink *sink)
{
    struct jl_packer packer;
    open_block(&packer, sink, "profile");
    jl_write_columns(profile, &packer.sink);
    close_block(&packer, sink);
}

void jl_write_served_page(const struct jl_profile *profile, struct jl_sink *sink)
{
    const char *rest = begin_page(sink);
    write_profile(profile, sink);
    jl_sink_text(sink, rest);
}

/* The profile comes last, so that a page that is cut short cannot show its two sides as one. */
void jl_write_comparison_page(struct jl_sink *sink, const struct jl_comparison *comparison)
{
    const char *rest = begin_page(sink);
    struct jl_packer packer;
    open_block(&packer, sink, "comparison");
    struct jl_profile *both = jl_write_comparison_data(comparison, &packer.sink);
    close_block(&packer, sink);
    write_profile(both, sink);
    jl_profile_destroy(both);
    jl_sink_text(sink, rest);
}

void jl_export_html(const struct jl_profile *profile, const struct jl_export_options *options,
                    struct jl_sink *sink)
{
    const char *rest = begin_page(sink);
    write_profile(profile, sink);
    struct jl_packer packer;
    open_block(&packer, sink, "details");
    jl_write_all_details(profile, options, &packer.sink);
    close_block(&packer, sink);
    jl_sink_text(sink, rest);
}
