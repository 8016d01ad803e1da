// Overlap is the question whether sum(step[i] * x[i]) can land in an interval, for 0 <= x[i] <= most[i]. It is answered
// by search, largest step first, which ordinary layouts end at once.
#include "plan/overlap.h"

#include <stdlib.h>

enum { MAX_TERMS = 2 * SN_MAX_DIMS, SEARCH_BUDGET = 100000 };

typedef struct equation {
    int count;
    int64_t step[MAX_TERMS], most[MAX_TERMS];             // steps are positive and descending
    int64_t reach[MAX_TERMS + 1], divisor[MAX_TERMS + 1]; // the largest sum of the terms from here on, and their gcd
    int64_t constant;
    int budget;
} equation;

int64_t sn_gcd(int64_t a, int64_t b) {
    while (b) {
        int64_t rest = a % b;
        a = b;
        b = rest;
    }
    return llabs(a);
}

// Adds step * x, for x from `least` to `most`.
static void add_term(equation *e, int64_t step, int64_t least, int64_t most) {
    e->constant += step * (step < 0 ? most : least);
    step = llabs(step);
    if (step == 0 || least == most) return;

    int at = 0;
    while (at < e->count && e->step[at] > step) at++;
    if (at == e->count || e->step[at] != step) {
        for (int i = e->count++; i > at; i--) {
            e->step[i] = e->step[i - 1];
            e->most[i] = e->most[i - 1];
        }
        e->step[at] = step;
        e->most[at] = 0;
    }
    e->most[at] += most - least;
}

static bool search(equation *e, int term, int64_t low, int64_t high) {
    if (high < 0 || low > e->reach[term]) return false;
    if (low <= 0 || --e->budget < 0) return true;
    if (high / e->divisor[term] * e->divisor[term] < low) return false;

    int64_t step = e->step[term];
    int64_t shortfall = low - e->reach[term + 1];
    for (int64_t x = shortfall > 0 ? (shortfall + step - 1) / step : 0; x <= e->most[term] && x * step <= high; x++)
        if (search(e, term + 1, low - x * step, high - x * step)) return true;
    return false;
}

static bool can_reach(equation *e, int64_t low, int64_t high) {
    e->reach[e->count] = e->divisor[e->count] = 0;
    for (int i = e->count; i-- > 0;) {
        e->reach[i] = e->reach[i + 1] + e->step[i] * e->most[i];
        e->divisor[i] = sn_gcd(e->step[i], e->divisor[i + 1]);
    }
    e->budget = SEARCH_BUDGET;
    return search(e, 0, low - e->constant, high - e->constant);
}

bool sn_regions_overlap(const sn_region *a, const sn_region *b) {
    if (a->group != b->group) return false;
    equation e = {.constant = a->start - b->start};
    for (int d = 0; d < a->rank; d++) add_term(&e, a->strides[d], 0, a->sizes[d] - 1);
    for (int d = 0; d < b->rank; d++) add_term(&e, -b->strides[d], 0, b->sizes[d] - 1);
    return can_reach(&e, 1 - a->element, b->element - 1);
}

// Two points differ first along some dimension, and there one is ahead of the other.
bool sn_region_overlaps_itself(const sn_region *region) {
    for (int first = 0; first < region->rank; first++) {
        if (region->sizes[first] == 1) continue;
        equation e = {0};
        add_term(&e, region->strides[first], 1, region->sizes[first] - 1);
        for (int d = first + 1; d < region->rank; d++)
            add_term(&e, region->strides[d], 1 - region->sizes[d], region->sizes[d] - 1);
        if (can_reach(&e, 0, 0)) return true;
    }
    return false;
}
