cmocka = dependency('cmocka')

subdir('unit')
subdir('oracle')
subdir('fuzz')
