sources += files(
  'builder.c',
  'bytes.c',
  'compile.c',
  'copy.c',
  'emit.c',
  'engine.c',
  'fold.c',
  'level.c',
  'memory.c',
  'opcodes.c',
  'pool.c',
  'prefetch.c',
  'product/fuser.c',
  'product/spmv.c',
  'program.c',
  'reduce.c',
  'run.c',
  'scalar.c',
  'scatter.c',
  'shuffle.c',
  'slots.c',
  'sparse/assemble.c',
  'sparse/engine.c',
  'sparse/patterns.c',
  'sparse/spread.c',
  'tiling.c',
  'whole_rows.c',
  'windows.c',
)

# Each level's name, the bytes in its vectors, and its instruction set.
simd_levels = [['portable', 16, []]]
if host_machine.cpu_family() == 'x86_64'
  avx2_args = ['-mavx2', '-mfma', '-mf16c']
  avx512_args = avx2_args + ['-mavx512f', '-mavx512dq', '-mavx512bw', '-mavx512vl', '-mbmi2']
  simd_levels += [['avx2', 32, avx2_args], ['avx512', 64, avx512_args]]
  library_deps += cc.find_library('mvec')
  sources += files('product/amx.c')
endif

simd_args = ['-fno-math-errno', '-foptimize-sibling-calls'] + cc.get_supported_arguments(
  # Tracking the interpreter's variables for a debugger would double its compile time.
  '-fno-var-tracking-assignments',
)
if get_option('fuzz')
  # Their accesses are still checked, by calls. Inline checks and coverage would take minutes to compile at each level.
  simd_args += ['-fno-sanitize=fuzzer-no-link,undefined', '-fsanitize-address-outline-instrumentation', '-mllvm', '-asan-stack=0']
endif
simd_sources = files('simd/bags.c', 'simd/bytes.c', 'simd/copy.c', 'simd/fold.c', 'simd/gather.c', 'simd/generate.c', 'simd/lanes.c', 'simd/search.c')
simd_sources += files('simd/shuffle.c', 'simd/dots.c', 'simd/unpack.c', 'simd/windows.c')
simd_sources += files('product/multiply.c', 'product/pack.c', 'product/packed_rows.c', 'sparse/rows.c')
# These have long runs of dependent arithmetic on several vectors, which GCC interleaves only when asked.
interleaved_sources = files('simd/chain.c', 'simd/library.c', 'simd/normal.c', 'simd/random.c')
interleaved_args = cc.get_supported_arguments('-fschedule-insns', '-fsched-pressure')

foreach level : simd_levels
  foreach lane_bits : [32, 64]
    foreach part : [['simd', simd_sources, []], ['interleaved', interleaved_sources, interleaved_args]]
      library_parts += static_library(
        '@0@_@1@_@2@'.format(part[0], level[0], lane_bits),
        part[1],
        c_args: library_args + ['-ftree-slp-vectorize'] + simd_args + part[2] + level[2] + [
          '-DSN_LEVEL=' + level[0],
          '-DSN_VECTOR_BYTES=@0@'.format(level[1]),
          '-DSN_LANE_BITS=@0@'.format(lane_bits),
        ],
        include_directories: private_include,
        gnu_symbol_visibility: 'hidden',
        pic: true,
      )
    endforeach
  endforeach
endforeach
