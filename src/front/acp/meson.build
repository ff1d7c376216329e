host_sources += files(
)
