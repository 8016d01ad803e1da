examples = {}
foreach name : ['dense', 'demo']
  examples += {name: executable(name, name + '.c', dependencies: sinter_dep)}
endforeach
