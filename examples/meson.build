examples = {}
foreach name : ['dense', 'demo', 'train', 'convnet', 'dssm', 'cg', 'heat']
  examples += {name: executable(name, name + '.c', dependencies: sinter_dep)}
endforeach

mpi = dependency('mpi', language: 'c', required: get_option('mpi'), include_type: 'system')
if mpi.found()
  nccl = []
  if have_cuda and cc.has_header('nccl.h', dependencies: cuda_headers)
    foreach name : ['nccl', 'cudart']
      library = cc.find_library(name, dirs: cuda_rpath == '' ? [] : [cuda_rpath], required: false)
      nccl += library.found() ? [library] : []
    endforeach
  endif
  have_nccl = nccl.length() == 2
  examples += {
    'train_parallel': executable(
      'train_parallel',
      'train_parallel.c',
      c_args: have_nccl ? ['-DHAVE_NCCL'] : [],
      dependencies: [sinter_dep, mpi] + (have_nccl ? nccl + [cuda_headers] : []),
      build_rpath: have_nccl ? cuda_rpath : '',
    ),
  }
endif
