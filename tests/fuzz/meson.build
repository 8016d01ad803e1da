foreach name : ['formula', 'kaldi', 'mtx', 'npy']
  executable(
    'fuzz-' + name,
    name + '.c',
    name == 'formula' ? 'formula_mutator.c' : 'round_trip.c',
    # Only the library's coverage should steer the search.
    c_args: '-fno-sanitize=fuzzer-no-link',
    link_args: '-fsanitize=fuzzer',
    dependencies: sinter_dep,
  )
endforeach
