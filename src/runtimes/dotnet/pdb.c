#include "runtimes/dotnet/pdb.h"

#include "support/must.h"

bool jl_pdb_has_id(const struct jl_clr_metadata *pdb, const unsigned char id[JL_PDB_ID_SIZE])
{
    return pdb->pdb.size >= JL_PDB_ID_SIZE && memcmp(pdb->pdb.data, id, JL_PDB_ID_SIZE) == 0;
}

/* Reads what follows a point's offset. The first line is given whole, and later ones as changes. */
static bool take_span(struct jl_cursor *blob, uint32_t *line, bool *is_hidden)
{
    uint32_t height, width, column;
    int32_t change;
    /* The width is signed if there is a height, but then its value does not matter here. */
    if (!jl_clr_take_unsigned(blob, &height) || !jl_clr_take_unsigned(blob, &width))
        return false;
    *is_hidden = !height && !width;
    if (*is_hidden)
        return true;
    if (!*line)
        return jl_clr_take_unsigned(blob, line) && jl_clr_take_unsigned(blob, &column);
    if (!jl_clr_take_signed(blob, &change))
        return false;
    *line += (uint32_t)change;
    return jl_clr_take_unsigned(blob, &column);
}

void jl_pdb_read_points(const struct jl_clr_metadata *pdb, uint32_t method,
                        jl_sequence_points *points)
{
    struct jl_sequence_point point = {
        .document = jl_clr_cell(pdb, JL_CLR_METHOD_DEBUG_INFORMATION, method, 0)};
    struct jl_cursor blob =
        jl_clr_blob(pdb, jl_clr_cell(pdb, JL_CLR_METHOD_DEBUG_INFORMATION, method, 1));
    uint32_t locals, step;
    if (!jl_clr_take_unsigned(&blob, &locals) ||
        (!point.document && !jl_clr_take_unsigned(&blob, &point.document)))
        return;
    for (bool is_first = true; jl_clr_take_unsigned(&blob, &step); is_first = false) {
        bool is_hidden = true;
        if (!(step || is_first ? take_span(&blob, &point.line, &is_hidden)
                               : jl_clr_take_unsigned(&blob, &point.document)))
            return;
        point.il_offset += step;
        if (!is_hidden)
            JL_PUSH(points, point);
    }
}

/* A path is a separator and a list of blobs, which documents share. */
void jl_pdb_append_path(struct jl_clr_name *path, const struct jl_clr_metadata *pdb,
                        uint32_t document)
{
    struct jl_cursor parts = jl_clr_blob(pdb, jl_clr_cell(pdb, JL_CLR_DOCUMENT, document, 0));
    char separator[2] = "";
    uint32_t index;
    (void)jl_take_bytes(&parts, separator, 1);
    for (bool is_first = true; jl_clr_take_unsigned(&parts, &index); is_first = false) {
        struct jl_cursor part = jl_clr_blob(pdb, index);
        char text[256];
        size_t size = JL_MIN(part.size, sizeof text - 1);
        text[size && jl_take_bytes(&part, text, size) ? size : 0] = '\0';
        jl_clr_append(path, is_first ? "" : separator);
        jl_clr_append(path, text);
    }
}
