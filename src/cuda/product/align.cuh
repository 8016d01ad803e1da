// Copies f16 or bf16 operands whose rows the copy engine cannot address, to rows that it can.

extern "C" __global__ void __launch_bounds__(SN_PASS_THREADS, SN_PASS_BLOCKS)
    sn_align_operands(const __grid_constant__ sn_arguments arguments, const __grid_constant__ sn_panel panel) {
    sn_await_predecessor();
    sn_pass(arguments, panel, [&](auto &block, const sn_planes &planes) {
        SN_BF16 ? sn_write_planes<bf16, 1>(block, planes, panel.k) : sn_write_planes<f16, 1>(block, planes, panel.k);
    });
}
