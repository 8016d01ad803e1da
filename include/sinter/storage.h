// Making tensors: over the caller's memory, over memory that they own, or over none.
//
// Sizes are listed slowest first, and no sizes make a scalar. A tensor has at most 2^56 elements. A constructor that
// fails gives a tensor that carries its error to whatever uses it; sn_check asks at once. Any thread may make, use and
// free any tensor.
#ifndef SINTER_STORAGE_H
#define SINTER_STORAGE_H

#include <sinter/each.h>
#include <sinter/tensor.h>

// sn_wrap(data, device, dtype, size...) borrows row-major memory, which must outlive the tensor's last use. `data`
// points to the dtype's C type (uint16_t for f16 and bf16, or _Float16 for f16) or to void, and is aligned for it. A
// pointer to const gives a read-only tensor. Only a tensor without elements may have a NULL pointer.
#define sn_wrap(data, device, ...) sn_wrap_(data, SN_POINTEE_(data), device, SN_INTS(__VA_ARGS__), SN_HERE)

// sn_wrap_strided(data, device, dtype, rank, shape, strides) is the same for any layout. `data` points to the element
// whose indices are all zero. Strides count elements and may be zero or negative; NULL means row-major.
#define sn_wrap_strided(data, ...) sn_wrap_strided_(data, SN_POINTEE_(data), __VA_ARGS__, SN_HERE)

// sn_new(device, dtype, size...) owns zeroed, row-major memory, aligned to 64 bytes. sn_empty leaves it unwritten.
// sn_placeholder has no memory: statements over it can be prepared and explained without the device, but not run.
#define sn_new(device, ...) sn_make_(SN_MEMORY_ZEROED, device, SN_INTS(__VA_ARGS__), SN_HERE)
#define sn_empty(device, ...) sn_make_(SN_MEMORY_UNWRITTEN, device, SN_INTS(__VA_ARGS__), SN_HERE)
#define sn_placeholder(device, ...) sn_make_(SN_MEMORY_NONE, device, SN_INTS(__VA_ARGS__), SN_HERE)

// sn_new_pinned(dtype, size...) is sn_new on the CPU, in page-locked memory, which a GPU copies faster and without
// waiting. Where there is no GPU, it is ordinary memory. Freeing it waits for the GPUs.
#define sn_new_pinned(...) sn_make_(SN_MEMORY_PINNED, SN_CPU, SN_INTS(__VA_ARGS__), SN_HERE)

// The same with a rank known only at run time: sn_new_shaped(device, dtype, rank, shape).
#define sn_new_shaped(...) sn_tensor_make(SN_MEMORY_ZEROED, __VA_ARGS__, SN_HERE)
#define sn_empty_shaped(...) sn_tensor_make(SN_MEMORY_UNWRITTEN, __VA_ARGS__, SN_HERE)
#define sn_placeholder_shaped(...) sn_tensor_make(SN_MEMORY_NONE, __VA_ARGS__, SN_HERE)

// The same with the device, dtype, shape and layout of another tensor, which may be a placeholder. A sparse one shares
// its pattern with the new tensor, which always has values.
#define sn_new_like(like) sn_tensor_make_like(SN_MEMORY_ZEROED, like, SN_HERE)
#define sn_empty_like(like) sn_tensor_make_like(SN_MEMORY_UNWRITTEN, like, SN_HERE)

// A placeholder for x as it would be on a device. That of a sparse matrix is valid as long as x is.
#define sn_placeholder_like(x, device) sn_tensor_placeholder_like(x, device, SN_HERE)

// A view of the stored values of a sparse or packed matrix, as a dense vector.
#define sn_values(x) sn_tensor_values(x, SN_HERE)

// Frees a tensor's own memory, after the GPU work that this thread has queued. From then on its copies and views are
// errors to use. Freeing a view, borrowed memory or freed memory is an error that changes nothing. So that clean-up
// needs no conditions, a zero-initialised tensor, a placeholder and a tensor that carries an error are accepted.
SN_API sn_status sn_free(sn_tensor *tensor);

// sn_free_all(&a, &b, ...) frees up to 32 tensors. It goes on past one that is refused, and gives the last error.
#define sn_free_all(...) sn_free_array(SN_ARRAY_(sn_tensor_pointer_, __VA_ARGS__), SN_COUNT_(__VA_ARGS__))
typedef sn_tensor *sn_tensor_pointer_;
SN_API sn_status sn_free_array(sn_tensor *const *tensors, size_t count);

// SN_OK, or why the tensor cannot be used: it carries an error, has been freed, or was never made.
SN_API SN_CHECKED sn_status sn_check(sn_tensor tensor);

// The number of elements: 1 for a scalar, and 0 for a tensor that carries an error.
SN_API int64_t sn_count(sn_tensor tensor);

// The entries of a sparse matrix, the values of a packed one, or the elements of a dense tensor. 0 if sn_check fails.
SN_API int64_t sn_stored_count(sn_tensor tensor);

// Exchanges two descriptors, and so their sizes and who owns what.
SN_API void sn_swap(sn_tensor *a, sn_tensor *b);

// Whether the ranks and all sizes are equal. A tensor that carries an error has no shape.
SN_API bool sn_same_shape(sn_tensor a, sn_tensor b);

// The plain functions behind the macros.
typedef enum sn_memory { SN_MEMORY_ZEROED, SN_MEMORY_UNWRITTEN, SN_MEMORY_NONE, SN_MEMORY_PINNED } sn_memory;
SN_API sn_tensor sn_tensor_make(sn_memory memory, sn_device device, sn_dtype dtype, int rank, const int64_t *shape,
                                const char *site);
SN_API sn_tensor sn_tensor_make_like(sn_memory memory, sn_tensor like, const char *site);
SN_API sn_tensor sn_tensor_placeholder_like(sn_tensor x, sn_device device, const char *site);
SN_API sn_tensor sn_tensor_values(sn_tensor x, const char *site);

// Wrapping reads nothing. Unless it is told so, GCC warns of an array that a statement has yet to fill.
#if __GNUC__ >= 11 && !defined(__clang__) && !defined(__CUDACC__)
#define SN_UNREAD_ __attribute__((access(none, 1)))
#else
#define SN_UNREAD_
#endif

// Their lists start with the dtype, so that a scalar's is not empty.
SN_API sn_tensor sn_make_(sn_memory memory, sn_device device, sn_ints dtype_and_shape, const char *site);
SN_API SN_UNREAD_ sn_tensor sn_wrap_(const void *data, int pointee, sn_device device, sn_ints dtype_and_shape,
                                     const char *site);
SN_API SN_UNREAD_ sn_tensor sn_wrap_strided_(const void *data, int pointee, sn_device device, sn_dtype dtype, int rank,
                                             const int64_t *shape, const int64_t *strides, const char *site);

// What a pointer points to: a dtype or one of these, plus SN_TO_CONST_. Any other pointer is a compile error.
enum { SN_TO_VOID_ = SN_DTYPE_COUNT, SN_TO_HALF_, SN_TO_CONST_ = 16 };

// Some compilers describe _Float16 with macros but accept it only in C.
#if defined(__FLT16_MAX__) && !defined(__CUDACC__) && \
    (!defined(__cplusplus) || defined(__clang__) || defined(__x86_64__) || __GNUC__ >= 13)
__extension__ typedef _Float16 sn_float16_;
#define SN_FLOAT16_TYPE_(X) X(sn_float16_, SN_F16)
#else
#define SN_FLOAT16_TYPE_(X)
#endif
#define SN_POINTEES_(X) SN_C_TYPES_(X) SN_FLOAT16_TYPE_(X) X(uint16_t, SN_TO_HALF_) X(void, SN_TO_VOID_)

#ifdef __cplusplus
template <class Pointer> struct sn_pointee_;
#define SN_POINTEE_OF_(type, code) \
    template <> struct sn_pointee_<type *> { static constexpr int value = (code); }; \
    template <> struct sn_pointee_<const type *> { static constexpr int value = int(code) + SN_TO_CONST_; };
SN_POINTEES_(SN_POINTEE_OF_)
#define SN_POINTEE_(pointer) (sn_pointee_<decltype(+(pointer))>::value)
#else
#define SN_POINTEE_OF_(type, code) , type * : (int)(code), const type * : (int)(code) + SN_TO_CONST_
#define SN_POINTEE_(pointer) _Generic((pointer)SN_POINTEES_(SN_POINTEE_OF_))
#endif

#endif
