// DLPack's ownership and refusals. binding.py checks the structs themselves, against NumPy and PyTorch.
#include "support/harness.h"

#include "../src/io/dlpack_abi.h"

typedef struct DLManagedTensorVersioned versioned;

static int deletions;

static void count_deletion(versioned *self) {
    (void)self;
    deletions++;
}

// A 2 by 3 matrix that starts at the second element of `base`.
static versioned offer(sn_tensor base) {
    static int64_t shape[] = {2, 3};
    deletions = 0;
    int32_t device = base.device == SN_CPU ? SN_DL_CPU : SN_DL_CUDA;
    return (versioned){1, 7, NULL, count_deletion, 0, {base.data, device, 0, 2, SN_DL_FLOAT, 32, 1, shape, NULL, 4}};
}

static void test_an_import_is_deleted_once(void) {
    sn_tensor base = tensor_of(SN_F32, SHAPE(7), VALUES(0, 1, 2, 3, 4, 5, 6));
    versioned managed = offer(base);
    sn_tensor x = sn_from_dlpack(&managed), copy = x, row = sn_select(x, 0, 1);
    must_run(sn_set_mul(row, 10));
    expect_values(base, VALUES(0, 1, 2, 3, 40, 50, 60));
    expect_error(sn_free(&row), SN_ERR_ARGUMENT, "view");
    assert_int_equal(deletions, 0);
    expect_ok(sn_free(&x));
    expect_error(sn_free(&copy), SN_ERR_EXPIRED);
    expect_error(sn_assign(row, 0), SN_ERR_EXPIRED);
    assert_int_equal(deletions, 1);

    managed.deleter = NULL;
    managed.flags = SN_DL_READ_ONLY;
    x = sn_from_dlpack(&managed);
    expect_error(sn_assign(x, 0), SN_ERR_ARGUMENT, "read-only");
    expect_ok(sn_free(&x));
}

static void test_a_refused_import_stays_the_callers(void) {
    const versioned good = offer(blank_tensor(SN_F32, SHAPE(7)));
    versioned bad;
#define REFUSED(change, ...) (bad = good, bad.change, expect_error(sn_check(sn_from_dlpack(&bad)), __VA_ARGS__))
    REFUSED(major = 2, SN_ERR_ARGUMENT, "from_dlpack", "2.7");
    REFUSED(tensor.lanes = 4, SN_ERR_DTYPE, "4 lanes");
    REFUSED(tensor.type_code = SN_DL_UINT, SN_ERR_DTYPE);
    REFUSED(tensor.device_type = 10, SN_ERR_DEVICE, "type 10");
    REFUSED(tensor.rank = SN_MAX_RANK + 1, SN_ERR_LIMIT);
    REFUSED(tensor.shape = NULL, SN_ERR_ARGUMENT);
    REFUSED(tensor.data = NULL, SN_ERR_ARGUMENT, "null");
    REFUSED(tensor.byte_offset = 1, SN_ERR_ARGUMENT, "aligned");
    expect_error(sn_check(sn_from_dlpack(NULL)), SN_ERR_ARGUMENT);
    expect_error(sn_check(sn_from_dlpack_legacy(NULL)), SN_ERR_ARGUMENT);
    assert_int_equal(deletions, 0);
}

static void test_an_export_outlives_its_tensor(void) {
    sn_tensor x = sn_new_arange(test_device(), SN_I64, 0, 6, 1), view = sn_slice(x, 0, 4, SN_END, -2);
    versioned *first;
    struct DLManagedTensor *second;
    expect_ok(sn_to_dlpack(&first, view));
    expect_ok(sn_to_dlpack_legacy(&second, x));
    expect_ok(sn_free(&x));
    expect_error(sn_check(view), SN_ERR_EXPIRED);
    second->deleter(second);
    case_tensor(sn_full(-1, test_device(), SN_I64, 6)); // would get the same memory, had it been freed

    sn_tensor back = sn_from_dlpack(first);
    assert_ptr_equal(back.data, view.data);
    expect_values(back, VALUES(4, 2, 0));
    size_t held = sn_held_bytes(SN_CPU);
    expect_ok(sn_free(&back));
    if (test_device() == SN_CPU) assert_int_equal(held - sn_held_bytes(SN_CPU), 6 * sizeof(int64_t));
}

static void test_an_import_can_be_passed_on(void) {
    versioned managed = offer(blank_tensor(SN_F32, SHAPE(7))), *passed;
    sn_tensor x = sn_from_dlpack(&managed);
    expect_ok(sn_to_dlpack(&passed, x));
    expect_ok(sn_free(&x));
    assert_int_equal(deletions, 0);
    passed->deleter(passed);
    assert_int_equal(deletions, 1);
}

static void test_refused_exports(void) {
    const float constant[] = {1, 2};
    versioned *managed;
    struct DLManagedTensor *legacy;
    expect_error(sn_to_dlpack_legacy(&legacy, sn_wrap(constant, SN_CPU, SN_F32, 2)), SN_ERR_ARGUMENT, "read-only");
    assert_null(legacy);
    expect_error(sn_to_dlpack(&managed, sn_placeholder(SN_CPU, SN_F32, 2)), SN_ERR_ARGUMENT, "placeholder");
    expect_error(sn_to_dlpack(&managed, case_tensor(sn_new_packed(SN_CPU, SN_F32, SN_PACKED, 2))), SN_ERR_ARGUMENT,
                 "packed");
    expect_error(sn_to_dlpack(&managed, sn_new(SN_CPU, SN_F32, -1)), SN_ERR_SHAPE);
    assert_null(managed);
    expect_error(sn_to_dlpack(NULL, blank_tensor(SN_F32, SHAPE(2))), SN_ERR_ARGUMENT);
}

TEST_MAIN(ON_DEVICES(test_an_import_is_deleted_once), ON_HOST(test_a_refused_import_stays_the_callers),
          ON_DEVICES(test_an_export_outlives_its_tensor), ON_DEVICES(test_an_import_can_be_passed_on),
          ON_HOST(test_refused_exports))
