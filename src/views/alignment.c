#include "views/alignment.h"

#include <math.h>

#include "support/must.h"

static const double clear_lead = 0.15;

struct alignment {
    const double *scores;
    size_t rows, columns;
    size_t *column_of; /* plus 1 */
    bool *is_taken;    /* for each column */
};

static double open_score(const struct alignment *self, size_t row, size_t column)
{
    return self->column_of[row] || self->is_taken[column]
               ? 0
               : self->scores[row * self->columns + column];
}

static void pair(struct alignment *self, size_t row, size_t column)
{
    self->column_of[row] = column + 1;
    self->is_taken[column] = true;
}

static void pair_clear_leaders(struct alignment *self)
{
    for (size_t row = 0; row < self->rows; row++) {
        size_t best = 0;
        for (size_t column = 1; column < self->columns; column++)
            best = open_score(self, row, column) > open_score(self, row, best) ? column : best;
        double rival = 0;
        for (size_t column = 0; column < self->columns; column++)
            rival = column == best ? rival : fmax(rival, open_score(self, row, column));
        for (size_t other = 0; other < self->rows; other++)
            rival = other == row ? rival : fmax(rival, open_score(self, other, best));
        if (open_score(self, row, best) >= rival + clear_lead)
            pair(self, row, best);
    }
}

/* The heaviest common subsequence. sums holds the best that the rest of both lists can give. */
static void pair_in_order(struct alignment *self)
{
    size_t width = self->columns + 1;
    double *sums = jl_must_alloc((self->rows + 1) * width, sizeof *sums);
    for (size_t row = self->rows; row-- > 0;) {
        for (size_t column = self->columns; column-- > 0;) {
            double *here = &sums[row * width + column];
            *here =
                fmax(fmax(here[1], here[width]), here[width + 1] + open_score(self, row, column));
        }
    }
    for (size_t row = 0, column = 0; row < self->rows && column < self->columns;) {
        const double *here = &sums[row * width + column];
        if (here[width] >= *here)
            row++;
        else if (here[1] >= *here)
            column++;
        else
            pair(self, row++, column++);
    }
    free(sums);
}

size_t *jl_align(const double *scores, size_t rows, size_t columns)
{
    struct alignment self = {scores, rows, columns, jl_must_alloc(rows, sizeof(size_t)),
                             jl_must_alloc(columns, sizeof(bool))};
    pair_clear_leaders(&self);
    pair_in_order(&self);
    pair_clear_leaders(&self);
    free(self.is_taken);
    return self.column_of;
}
