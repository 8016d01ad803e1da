// eigen-bench: the rows in Eigen, compiled for this processor.
//
// Eigen's arrays use one thread, so each row is written for a band of the result, and OpenMP gives each thread one.
// Whatever has several statements or reductions goes a matrix row at a time, to stay in cache.
#include <Eigen/Core>
#include <Eigen/SparseCore>

#include <cstring>

#include "operands.h"

namespace {

using Eigen::Dynamic;
using Eigen::Index;

struct Band {
    Index first, count;
};

// Calls work(band) on each thread, for bands that cover `size`.
template <class Work> sn_status in_bands(const bench_case *o, Index size, Work work) {
    if (o->threads == 1) {
        work(Band{0, size});
        return SN_OK;
    }
#pragma omp parallel for num_threads(o->threads)
    for (int i = 0; i < o->threads; i++) {
        Index first = size * i / o->threads;
        work(Band{first, size * (i + 1) / o->threads - first});
    }
    return SN_OK;
}

template <class Work> sn_status by_rows(const bench_case *o, const sn_tensor &x, Work work) {
    return in_bands(o, x.shape[0], [&](Band band) {
        for (Index i = band.first; i < band.first + band.count; i++) work(i);
    });
}

bench_csr csr; // the sparse operand, in the rows that have one

// As in_bands, for many short bands of the sparse operand's rows, which the threads take as they become free.
template <class Work> sn_status in_sparse_bands(const bench_case *o, Work work) {
    constexpr Index height = 64;
#pragma omp parallel for num_threads(o->threads) schedule(dynamic, 8)
    for (Index first = 0; first < csr.rows; first += height) work(Band{first, std::min(height, csr.rows - first)});
    return SN_OK;
}

template <class T> struct Rows {
    using Vector = Eigen::Array<T, 1, Dynamic>;
    using Matrix = Eigen::Matrix<T, Dynamic, Dynamic, Eigen::RowMajor>;

    static T *data(const sn_tensor &x) {
        return static_cast<T *>(x.data);
    }
    static Eigen::Map<Vector> vector(const sn_tensor &x) {
        return {data(x), x.shape[0]};
    }
    // Row i, counting through all the axes but the last.
    static Eigen::Map<Vector> row(const sn_tensor &x, Index i) {
        return {data(x) + i * x.shape[x.rank - 1], x.shape[x.rank - 1]};
    }
    static Eigen::Map<Vector> flat(const sn_tensor &x, Band band) {
        return {data(x) + band.first * x.shape[1], band.count * x.shape[1]};
    }
    static Eigen::Map<Matrix> matrix(const sn_tensor &x) {
        return {data(x), x.shape[0], x.shape[1]};
    }
    static Eigen::Map<Matrix> matrix(const sn_tensor &x, Band band) {
        return {data(x) + band.first * x.shape[1], band.count, x.shape[1]};
    }

    static sn_status axpby(const bench_case *o) {
        return in_bands(o, o->d.shape[0], [&](Band band) {
            flat(o->d, band) = T(2.5) * flat(o->x, band) + T(0.5) * flat(o->y, band) + T(1);
        });
    }

    static sn_status bias_gelu(const bench_case *o) {
        return by_rows(o, o->d, [&](Index i) {
            auto s = row(o->x, i) + vector(o->b);
            row(o->d, i) = T(0.5) * s * (T(1) + (T(0.7978845608028654) * (s + T(0.044715) * s.cube())).tanh());
        });
    }

    // In tiles: as one expression it is several times slower once y leaves the cache.
    static sn_status transpose(const bench_case *o) {
        constexpr Index side = 16;
        auto d = matrix(o->d), x = matrix(o->x), y = matrix(o->y);
        return in_bands(o, (d.rows() + side - 1) / side, [&](Band band) {
            for (Index i = band.first * side; i < (band.first + band.count) * side; i += side)
                for (Index j = 0; j < d.cols(); j += side) {
                    Index m = std::min(side, d.rows() - i), n = std::min(side, d.cols() - j);
                    if (m == side && n == side)
                        d.template block<side, side>(i, j) =
                            x.template block<side, side>(i, j) + y.template block<side, side>(j, i).transpose();
                    else
                        d.block(i, j, m, n) = x.block(i, j, m, n) + y.block(j, i, n, m).transpose();
                }
        });
    }

    static sn_status stencil(const bench_case *o) {
        Index n = o->d.shape[1];
        return by_rows(o, o->d, [&](Index i) {
            row(o->d, i) = T(0.25) * (row(o->u, i).segment(1, n) + row(o->u, i + 2).segment(1, n) +
                                      row(o->u, i + 1).head(n) + row(o->u, i + 1).tail(n));
        });
    }

    static sn_status adam(const bench_case *o) {
        return by_rows(o, o->w, [&](Index i) {
            auto w = row(o->w, i), m = row(o->m, i), v = row(o->v, i), g = row(o->g, i);
            m = T(0.9) * m + T(0.1) * g;
            v = T(0.999) * v + T(0.001) * g * g;
            w -= T(0.001) * m / (v.abs().sqrt() + T(1e-8));
        });
    }

    static sn_status lstm(const bench_case *o) {
        return by_rows(o, o->c, [&](Index i) {
            auto gate = [&](Index j) { return row(o->z, 4 * i + j); };
            auto c = row(o->c, i);
            c = gate(1).logistic() * c + gate(0).logistic() * gate(2).tanh();
            row(o->h, i) = gate(3).logistic() * c.tanh();
        });
    }

    static sn_status softmax(const bench_case *o) {
        return by_rows(o, o->d, [&](Index i) {
            auto d = row(o->d, i), x = row(o->x, i);
            d = (x - x.maxCoeff()).exp();
            d *= 1 / d.sum();
        });
    }

    static sn_status layernorm(const bench_case *o) {
        return by_rows(o, o->d, [&](Index i) {
            auto d = row(o->d, i);
            d = row(o->x, i) + row(o->r, i);
            T mean = d.mean(), scale = 1 / std::sqrt((d - mean).square().mean() + T(1e-5));
            d = (d - mean) * scale * vector(o->g) + vector(o->b);
        });
    }

    // One running f32 sum over millions of elements would lose most of its digits.
    static sn_status sqdist(const bench_case *o) {
        Index step = std::max<Index>(1, 16384 / o->x.shape[1]);
        double total = 0;
        in_bands(o, o->x.shape[0], [&](Band band) {
            double sum = 0;
            for (Index i = 0; i < band.count; i += step) {
                Band part{band.first + i, std::min(step, band.count - i)};
                sum += (flat(o->x, part) - flat(o->y, part)).square().sum();
            }
#pragma omp atomic
            total += sum;
        });
        *data(o->d) = T(total);
        return SN_OK;
    }

    static sn_status colsum(const bench_case *o) {
        vector(o->d).setZero();
        return in_bands(o, o->g.shape[0], [&](Band band) {
            static thread_local Vector own;
            own.setZero(o->d.shape[0]);
            Eigen::Map<Vector, Eigen::AlignedMax> sum(own.data(), own.size());
            for (Index i = band.first; i < band.first + band.count; i++)
                sum += row(o->g, i) * (T(1) - row(o->y, i).square());
#pragma omp critical
            vector(o->d) += sum;
        });
    }

    static sn_status gemv(const bench_case *o) {
        return in_bands(o, o->d.shape[0], [&](Band band) {
            auto d = vector(o->d).segment(band.first, band.count);
            d.matrix().transpose().noalias() = matrix(o->W, band) * vector(o->x).matrix().transpose();
            d = (d + vector(o->c).segment(band.first, band.count)).tanh();
        });
    }

    static sn_status ger(const bench_case *o) {
        return by_rows(o, o->W, [&](Index i) { row(o->W, i) -= T(0.01) * data(o->x)[i] * vector(o->y); });
    }

    static sn_status dense(const bench_case *o) {
        matrix(o->d).noalias() = matrix(o->A) * matrix(o->B);
        return by_rows(o, o->d, [&](Index i) { row(o->d, i) = (row(o->d, i) + vector(o->c)).tanh(); });
    }

    static auto sparse() {
        using Sparse = Eigen::SparseMatrix<T, Eigen::RowMajor, int32_t>;
        return Eigen::Map<Sparse>(csr.rows, csr.columns, csr.count, csr.offsets, csr.indices,
                                  static_cast<T *>(csr.values));
    }

    static sn_status spmm(const bench_case *o) {
        return in_sparse_bands(o, [&](Band band) {
            auto d = matrix(o->d, band);
            d.noalias() = sparse().middleRows(band.first, band.count) * matrix(o->W);
            d.array() = (d.array().rowwise() + vector(o->c)).tanh();
        });
    }

    static sn_status spmv(const bench_case *o) {
        return in_sparse_bands(o, [&](Band band) {
            vector(o->d).segment(band.first, band.count).matrix().transpose().noalias() =
                sparse().middleRows(band.first, band.count) * vector(o->x).matrix().transpose();
        });
    }

    // Eigen has no sampled product. `columns` has a row for each column of the second factor.
    template <class Columns> static sn_status sample(const bench_case *o, const Columns &columns) {
        T *values = static_cast<T *>(csr.values);
        return in_sparse_bands(o, [&](Band band) {
            for (Index i = band.first; i < band.first + band.count; i++)
                for (Index e = csr.offsets[i]; e < csr.offsets[i + 1]; e++)
                    values[e] = T(0.5) * values[e] + T(2) * matrix(o->A).row(i).dot(columns.row(csr.indices[e]));
        });
    }

    static sn_status sampled(const bench_case *o) {
        static Matrix columns;
        columns.resize(o->B.shape[1], o->B.shape[0]);
        in_bands(o, (columns.rows() + 15) / 16, [&](Band band) {
            for (Index i = band.first * 16; i < (band.first + band.count) * 16; i += 16) {
                Index count = std::min<Index>(16, columns.rows() - i);
                columns.middleRows(i, count) = matrix(o->B).middleCols(i, count).transpose();
            }
        });
        return sample(o, columns);
    }

    static sn_status sampled_nt(const bench_case *o) {
        return sample(o, matrix(o->B));
    }

    static sn_status backward(const bench_case *o) {
        return in_sparse_bands(o, [&](Band band) {
            matrix(o->W, band).noalias() -= T(0.01) * sparse().middleRows(band.first, band.count) * matrix(o->g);
        });
    }

    static bench_call find(const char *name) {
        static const struct {
            const char *name;
            bench_call call;
        } rows[] = {{"axpby", axpby},      {"bias_gelu", bias_gelu}, {"transpose", transpose},
                    {"stencil", stencil},  {"adam", adam},           {"lstm", lstm},
                    {"softmax", softmax},  {"layernorm", layernorm}, {"sqdist", sqdist},
                    {"colsum", colsum},    {"gemv", gemv},           {"ger", ger},
                    {"dense", dense},      {"spmm", spmm},           {"spmm_pattern", spmm},
                    {"spmv", spmv},        {"sampled", sampled},     {"sampled_nt", sampled_nt},
                    {"backward", backward}};
        for (const auto &each : rows)
            if (std::strcmp(each.name, name) == 0) return each.call;
        return nullptr;
    }
};

sn_status open_row(const bench_case *o, bench_call *call) {
    Eigen::setNbThreads(o->threads);
    if (std::strpbrk(o->formula, "SE")) BENCH_TRY(bench_peer_matrix(o, &csr));
    if (o->dtype == SN_F32) *call = Rows<float>::find(o->row);
    if (o->dtype == SN_F64) *call = Rows<double>::find(o->row);
    return SN_OK;
}

void print_version(FILE *out, sn_device) {
    fprintf(out, "%d.%d.%d, -O3 -march=native", EIGEN_WORLD_VERSION, EIGEN_MAJOR_VERSION, EIGEN_MINOR_VERSION);
}

} // namespace

int main(int argc, char **argv) {
    static const bench_variant variants[] = {{"eigen", open_row, false}, {nullptr, nullptr, false}};
    static const bench_contender eigen = {variants, print_version, nullptr, nullptr};
    return bench_serve(&eigen, argc, argv);
}
