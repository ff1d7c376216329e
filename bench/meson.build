executable('traffic', 'traffic.c', build_by_default: false)
